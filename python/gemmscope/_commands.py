"""A function for each command."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any, Union

from ._call import call, scratch_folder
from ._results import Report, Rows

File = Union[str, "os.PathLike[str]"]

# A path, the name of a bundled config, or the content of a JSON file.
Cases = Union[File, Mapping[str, Any]]

# A path, rows, or a DataFrame of rows.
Results = Union[File, Iterable[Any]]

_AS_ROWS = "--format=jsonl"

# Exit statuses: slower or unclear, and wrong or failed.
_VERDICTS = (1, 5)
_FAULTS = (3, 4)


def _config(value: Cases | None, name: str = "cases") -> dict[str, object]:
    return {} if value is None else {f"{name}.json": value}


def run(config: Cases | None = None, *, check: bool = True, **flags: object) -> Rows:
    """Measures and verifies GEMMs, and gives a row for each case and provider.

    A wrong product, a failed row or a failed gate raises an Error whose `rows` has all the rows.
    With `check=False` they are returned instead, and their `exit_status` tells.
    """
    accepted = () if check else _VERDICTS + _FAULTS
    command = ["run", _AS_ROWS, "--print-kept"]
    return call(command, _config(config), flags, accepted=accepted, rescues_rows=True)


def shapes(config: Cases | None = None, **flags: object) -> Rows:
    """Gives the cases of a config, model, graph, profile, log or list."""
    return call(["shapes", _AS_ROWS], _config(config), flags)


def roofline(config: Cases | None = None, **flags: object) -> Rows:
    """Predicts the times of cases on a `target`, with no hardware."""
    return call(["roofline", _AS_ROWS], _config(config), flags)


def plan(config: Cases | None = None, **flags: object) -> Rows:
    """Estimates on which device, in which type and at what cost to serve a model."""
    return call(["plan", _AS_ROWS], _config(config, "model"), flags)


def compare(old: Results, new: Results, *, check: bool = True, **flags: object) -> Rows:
    """Gives a row with a `verdict` for each case. `exit_status` is the verdict on them all.

    A slower or unclear case is an answer, and raises nothing. A wrong or failed row in `new` does
    raise, unless `check=False`.
    """
    accepted = _VERDICTS if check else _VERDICTS + _FAULTS
    files = {"old.jsonl": old, "new.jsonl": new}
    return call(["compare", _AS_ROWS], files, flags, accepted=accepted)


def report(*results: Results, **flags: object) -> Report:
    """Explains results, with charts. `output` also saves the report."""
    files = {f"rows-{number}.jsonl": rows for number, rows in enumerate(results, 1)}
    with scratch_folder() as folder:
        page, text = folder / "report.html", folder / "report.md"
        call(["report", f"--output={page}", f"--output={text}"], files, flags)
        return Report(page.read_text(encoding="utf-8"), text.read_text(encoding="utf-8"))
