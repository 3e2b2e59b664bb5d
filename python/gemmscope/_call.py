"""One call of the program, from keywords to rows or an exception."""

from __future__ import annotations

import contextlib
import os
import sys
import tempfile
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from ._arguments import (
    config_argument,
    flag_arguments,
    provider_names,
    results_argument,
    write_rows,
)
from ._errors import ERRORS, Error, explain
from ._installation import PROGRAM, environment
from ._process import Process
from ._results import Rows


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="gemmscope-") as folder:
        yield Path(folder)


def _prepare(
    files: Mapping[str, object], flags: Mapping[str, object], folder: Path
) -> tuple[list[str], dict[str, str]]:
    """Gives the arguments and the environment. Files in folder last as long as the call."""
    paths = [
        (results_argument if name.endswith(".jsonl") else config_argument)(value, folder / name)
        for name, value in files.items()
    ]
    functions = folder / "functions"
    functions.mkdir()
    flags = {**flags, "provider": provider_names(flags.get("provider"), functions)}
    variables = {**environment(), "GEMMSCOPE_FUNCTIONS": str(functions)}
    return [*flag_arguments(flags), "--", *paths], variables


def _rescue(rows: Rows) -> str:
    """Measured rows can take hours, and an exception that nobody catches would lose them."""
    try:
        descriptor, path = tempfile.mkstemp(prefix="gemmscope-", suffix=".jsonl")
        os.close(descriptor)
        write_rows(rows, Path(path))
    except OSError as error:
        return f"The rows are in the exception's `rows`. They could not be saved: {error}"
    return f"The rows are in the exception's `rows`, and in {path}"


def call(
    command: list[str],
    files: Mapping[str, object],
    flags: Mapping[str, object],
    *,
    accepted: Collection[int] = (),
    rescues_rows: bool = False,
) -> Rows:
    """Runs command on files. A value of files that is no path is first saved under its key.

    It raises for any exit status but 0, unless the status is accepted and there are rows.
    """
    process = Process()
    with scratch_folder() as folder:
        arguments, variables = _prepare(files, flags, folder)
        try:
            process.run([PROGRAM, *command, *arguments], variables)
        except KeyboardInterrupt as interrupt:
            # Python ends a script as shells expect only for this very class, so it has no subclass.
            rows = vars(interrupt)["rows"] = process.rows()
            if rows and rescues_rows:
                print(_rescue(rows), file=sys.stderr)
            raise
    rows = process.rows()
    if rows.exit_status == 0 or (rows and rows.exit_status in accepted):
        return rows
    message = explain(rows, process.messages).replace(f"{folder}/", "")
    if rows and rescues_rows:
        message += "\n" + _rescue(rows)
    raise ERRORS.get(rows.exit_status, Error)(message, rows)
