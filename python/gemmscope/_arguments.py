"""Spells Python's values as arguments. The program alone knows its flags, and checks them."""

from __future__ import annotations

import functools
import itertools
import json
import math
import os
import re
from collections.abc import Iterable, Mapping
from numbers import Integral
from pathlib import Path
from typing import Any

from ._errors import InputError

_PATH = (str, bytes, os.PathLike)


def _is_list(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, (str, bytes))


def _text(value: Any) -> str:
    if isinstance(value, _PATH):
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
        raise InputError(f"{keyword}: expected at least one value, or None")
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
            raise InputError(f"{keyword} is only for the command line; to save rows, give output")
    return [
        f"--{keyword.rstrip('_').replace('_', '-')}={text}"
        for keyword, value in flags.items()
        for text in _values(keyword, value)
    ]


def _plain(value: Any) -> object:
    """What JSON can hold, for NumPy's numbers and arrays, and for ranges and the like."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if _is_list(value):
        return list(value)
    raise InputError(f"expected a number, text, list or dict, not {value!r:.100}")


def write_rows(rows: Iterable[Mapping[str, Any]], path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        for row in rows:
            if not isinstance(row, Mapping):
                raise InputError(f"expected rows, which are dicts, but one is {row!r:.100}")
            # pandas has NaN where a row had None.
            known = {
                k: None if isinstance(v, float) and math.isnan(v) else v for k, v in row.items()
            }
            print(json.dumps(known, default=_plain), file=file)


def config_argument(config: Any, path: Path) -> str:
    """Gives a path as it is. The content of a JSON file is first written to `path`."""
    if isinstance(config, _PATH):
        return os.fsdecode(config)
    if not isinstance(config, Mapping):
        raise InputError(f"expected a path, a config's name or a dict, not {config!r:.100}")
    path.write_text(json.dumps(dict(config), default=_plain), encoding="utf-8")
    return str(path)


def results_argument(results: Any, path: Path) -> str:
    """Gives a path as it is. Rows or a DataFrame are first written to `path`."""
    if isinstance(results, _PATH):
        return os.fsdecode(results)
    if not _is_list(results):
        raise InputError(f"expected a path or rows, not {results!r:.100}")
    write_rows(results.to_dict("records") if hasattr(results, "columns") else results, path)
    return str(path)


def _name_of(function: Any) -> str:
    if isinstance(function, functools.partial):
        keywords = function.keywords.items()
        given = [
            f"{key}_{value}" for key, value in keywords if isinstance(value, (int, float, str))
        ]
        return "_".join([_name_of(function.func), *given])
    original = getattr(function, "_orig_mod", function)  # Of a module under torch.compile.
    return str(getattr(original, "__name__", type(original).__name__))


def provider_names(providers: Any, folder: Path) -> Any:
    """Replaces each function by its name as a provider. GEMMSCOPE_FUNCTIONS names the folder."""
    if not (callable(providers) or _is_list(providers)):
        return providers
    named: list[tuple[str | None, Any]] = []
    for item in [providers] if callable(providers) or isinstance(providers, Mapping) else providers:
        named += item.items() if isinstance(item, Mapping) else [(None, item)]
    names: list[Any] = []
    for given, provider in named:
        if not callable(provider):
            names.append(provider)
            continue
        from ._functions import save  # Only this needs a package beyond Python.

        first = re.sub(r"\W+", "_", str(given or _name_of(provider)).strip("<>"))[:60]
        numbered = (f"{first}_{number}" if number > 1 else first for number in itertools.count(1))
        name = next(name for name in numbered if f"python:{name}" not in names)
        save(provider, name, folder)
        names.append(f"python:{name}")
    return names
