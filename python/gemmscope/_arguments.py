"""Spells Python's values as arguments. The program alone knows its flags, and checks them."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Iterable, Mapping
from numbers import Integral
from pathlib import Path
from typing import Any


def _is_list(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, (str, bytes))


def _text(value: Any) -> str:
    if isinstance(value, (bytes, os.PathLike)):
        return os.fsdecode(value)
    return "x".join(map(str, value)) if _is_list(value) else str(value)


def _values(keyword: str, value: Any) -> list[str]:
    """The flag's value for each time that it is given."""
    if value is None:
        return []
    if isinstance(value, Mapping):
        return [f"{key}={_text(item)}" for key, item in value.items()]
    if not _is_list(value):
        return [_text(value)]
    items = list(value)
    if not items:
        raise ValueError(f"{keyword}: expected at least one value, or None")
    if keyword == "shape" and all(isinstance(item, Integral) for item in items):
        items = [items]
    texts = [_text(item) for item in items]
    # A comma can be part of a file's name or of KEY=VALUE, so those flags are repeated. Any other
    # is given once, because a flag for one value refuses a list but would take the last repeat.
    if keyword in ("output", "csv") or any("=" in text for text in texts):
        return texts
    return [",".join(texts)]


def flag_arguments(flags: Mapping[str, object]) -> list[str]:
    """`max_time=2` becomes `--max-time=2`, and `from_="onnx"` becomes `--from=onnx`."""
    for keyword in ("format", "help", "version"):
        if keyword in flags:
            raise ValueError(f"{keyword} is only for the command line; to save rows, give output")
    return [
        f"--{keyword.rstrip('_').replace('_', '-')}={text}"
        for keyword, value in flags.items()
        for text in _values(keyword, value)
    ]


def write_rows(rows: Iterable[Mapping[str, Any]], path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        for row in rows:
            if not isinstance(row, Mapping):
                raise ValueError(f"expected a row, which is a dict, not {row!r:.100}")
            # pandas has NaN where a row had None.
            known = {
                k: None if isinstance(v, float) and math.isnan(v) else v for k, v in row.items()
            }
            print(json.dumps(known), file=file)


def file_argument(value: Any, stem: Path) -> str:
    """Gives a path as it is. A config, rows or a DataFrame are first written to a file at stem."""
    if isinstance(value, (str, bytes, os.PathLike)):
        return os.fsdecode(value)
    if isinstance(value, Mapping):
        path = stem.with_suffix(".json")
        path.write_text(json.dumps(dict(value)), encoding="utf-8")
    elif _is_list(value):
        path = stem.with_suffix(".jsonl")
        write_rows(value.to_dict("records") if hasattr(value, "columns") else value, path)
    else:
        raise ValueError(f"{stem.name}: expected a path, a dict or rows, not {value!r:.100}")
    return str(path)
