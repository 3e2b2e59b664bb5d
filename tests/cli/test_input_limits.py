"""Files that would take too much time or memory are refused, and for that reason."""

import gzip

import pytest

MIB = 1 << 20


@pytest.fixture(scope="module")
def spaces():
    """40 MiB of them, zipped to a thousandth. Members of a gzip file simply follow each other."""
    return gzip.compress(b" " * MIB) * 40


@pytest.mark.parametrize(
    "command, head, message",
    [
        ("shapes", b'{"cases": [', "at most 16 MiB"),
        ("shapes", b'{"model_type": "llama"', "at most 16 MiB"),
        ("shapes", b"M,N,K\n", "line 2: a line exceeds the limit of 1 MiB"),
        ("shapes", b"loading\n", "gzip bomb"),
        ("shapes", b"HloModule m\n", "gzip bomb"),
        ("shapes", b"\x08\x09\x12", "gzip bomb"),
        ("shapes", b'{"schemaVersion": 1, "traceEvents": [', "gzip bomb"),
        ("trace", b'{"traceEvents": [', "gzip bomb"),
        ("trace", b"\x0a\x01", "gzip bomb"),
        ("inspect", b".version 8.0\n", "gzip bomb"),
    ],
)
def test_a_gzip_bomb(gemmscope, tmp_path, spaces, command, head, message):
    (tmp_path / "bomb").write_bytes(gzip.compress(head) + spaces)
    assert message in gemmscope(command, "bomb", code=2).err


@pytest.mark.unsanitized
def test_a_log_that_repeats_one_line_is_no_bomb(gemmscope, tmp_path):
    line = b"GemmTunableOp_Half_TN,tn_80_24_56" + b",0" * 40 + b"\n"
    count = 34 * MIB // len(line)
    (tmp_path / "log.gz").write_bytes(gzip.compress(line * count))
    assert gemmscope("shapes", "log.gz", "--format", "jsonl").row["count"] == count


@pytest.mark.unsanitized
@pytest.mark.parametrize("item", ["{},", "[],"])
def test_millions_of_empty_values_are_refused_in_little_memory(gemmscope, tmp_path, item):
    (tmp_path / "c.json").write_text('{"cases": [' + item * 5_000_000 + "{}]}")
    result = gemmscope("shapes", "c.json", prefix=("prlimit", f"--data={64 * MIB}"), code=2)
    assert "the limit of 1000000 objects and 2000000 lists" in result.err


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    "command, whole",
    [
        ("shapes", "HloModule m\nENTRY %e {\n  %y = f32[2,2] dot(f32[2,2] %a, f32[2,2] %b)\n}\n"),
        ("inspect", ".version 8.0\n.target sm_90\n.entry k()\n{\nret;\n}\n"),
    ],
)
def test_running_out_of_memory_is_not_the_end_of_the_file(gemmscope, tmp_path, command, whole):
    (tmp_path / "file").write_text(whole + "x" * (24 * MIB))
    result = gemmscope(command, "file", prefix=("prlimit", f"--data={16 * MIB}"), code=None)
    assert result.code != 0 and "out of memory" in result.err and result.out == ""


@pytest.mark.unsanitized
@pytest.mark.parametrize("command", ["report", "fleet"])
def test_a_row_too_large_for_the_memory_is_not_read_in_part(gemmscope, tmp_path, command):
    (tmp_path / "r.jsonl").write_text(
        '{"timestamp": "", "samples_us": [' + "1," * 2_000_000 + "1]}"
    )
    result = gemmscope(command, "r.jsonl", prefix=("prlimit", f"--data={32 * MIB}"), code=2)
    assert result.err == "gemmscope: out of memory\n" and result.out == ""


@pytest.mark.parametrize("kind", ["config", "list", "log", "hlo", "onnx"])
def test_a_read_error_is_not_the_end_of_the_file(gemmscope, kind):
    assert "cannot read: Is a directory" in gemmscope("shapes", ".", "--from", kind, code=2).err


def test_json_of_another_kind_has_no_gemm(gemmscope, tmp_path):
    for text, said in (('{"rocprofiler-sdk-tool": []}', "rocprofv3"), ('{"a": 1}', '"cases"')):
        (tmp_path / "t.json.gz").write_bytes(gzip.compress(text.encode()))
        message = gemmscope("shapes", "t.json.gz", code=2).err
        assert "no GEMM found" in message and said in message


@pytest.mark.parametrize("name", ["r.csv", "r.jsonl"])
def test_gzipped_results_are_read_but_never_added_to(gemmscope, tmp_path, name):
    gemmscope.measure("--shape", "8x8x8", "--output", name)
    plain = gemmscope("report", name).out
    zipped = gzip.compress((tmp_path / name).read_bytes())
    (tmp_path / name).write_bytes(zipped)
    assert gemmscope("report", name).out == plain
    assert "gzipped" in gemmscope.measure("--shape", "9x9x9", "--resume", name, code=2).err
    assert (tmp_path / name).read_bytes() == zipped


@pytest.mark.parametrize("length", range((1 << 16) - 3, (1 << 16) + 2))
def test_a_line_end_may_straddle_two_buffers(gemmscope, tmp_path, length):
    (tmp_path / "list").write_bytes(b"x" * length + b"\r\nM,N,K\r\n8,8,eight\r\n")
    assert "line 3: " in gemmscope("shapes", "list", "--from", "list", code=2).err
    (tmp_path / "log").write_bytes(b"x" * length + b"\r\n50%\r99%\r\nMKL_VERBOSE SGEMM(N,N,8)\r\n")
    assert "line 3: " in gemmscope("shapes", "log", "--from", "log", code=2).err
