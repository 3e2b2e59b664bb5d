"""Runs `shapes` on a graph or a profile, and gives what it read."""

from collections import Counter

import onnx


def reader(gemmscope, tmp_path):
    """Runs `shapes` on a path, or on a file with this content and a name that says nothing."""

    def run(content, *args, **options):
        if isinstance(content, onnx.ModelProto):
            content = content.SerializeToString()
        if isinstance(content, str | bytes):
            data = content.encode() if isinstance(content, str) else content
            (content := tmp_path / "input").write_bytes(data)
        return gemmscope("shapes", content, "--format", "jsonl", *args, **options)

    return run


def cases(result):
    """{"MxNxK layout", with the batch ahead if there is one: count}"""
    found = Counter()
    for row in result.rows:
        batch = f"{row['batch']} of " if row["batch"] > 1 else ""
        found[f"{batch}{row['m']}x{row['n']}x{row['k']} {row['layout']}"] += row["count"]
    return found


def types(row):
    return row["dtype"], row["b_dtype"], row["out_dtype"]


def unread(result):
    return result.rows[0]["workload"].get("unread", 0)
