"""Tells one version of a user's Python code from another, so that --resume measures it again."""

from __future__ import annotations

import ast
import contextlib
import importlib.util
import sys
import sysconfig
import zlib
from collections.abc import Iterator
from pathlib import Path

# A row has the versions of these.
_FRAMEWORKS = ("torch", "triton", "jax", "jaxlib", "numpy", __package__)
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")


def _is_installed(file: str) -> bool:
    return "-packages/" in file or file.startswith(_STANDARD_LIBRARY)


def _imported_by(source: bytes) -> Iterator[str]:
    """The modules that it names anywhere, as a function may import one only when it is called."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def _file_of(module: str) -> str | None:
    """Finding a package's module imports the package, so that is done only for the user's own."""
    with contextlib.suppress(ImportError, ValueError):
        top = importlib.util.find_spec(module.partition(".")[0])
        if top and not _is_installed(top.origin or "".join(top.submodule_search_locations or ())):
            spec = importlib.util.find_spec(module)
            return spec.origin if spec else None
    return None


def checksum() -> int:
    """Of the Python files that are loaded, and of the user's own that those may yet import."""
    loaded = [
        getattr(module, "__dict__", {}).get("__file__")
        for name, module in list(sys.modules.items())
        if name.partition(".")[0] not in _FRAMEWORKS and name != "__main__"
    ]
    sums: dict[str, int] = {}
    while loaded:
        file = loaded.pop()
        if not isinstance(file, str) or file in sums or not file.endswith(".py"):
            continue
        with contextlib.suppress(OSError, SyntaxError):
            source = Path(file).read_bytes()
            sums[file] = zlib.crc32(source)
            if not _is_installed(file):
                loaded += map(_file_of, _imported_by(source))
    return zlib.crc32(repr(sorted(sums.values())).encode())
