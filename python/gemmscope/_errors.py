"""The program's exit statuses, as exceptions."""

from __future__ import annotations

import signal

from ._results import Rows

_BAD_INPUT = 2
_MOST_REASONS = 5


class Error(Exception):
    """The program failed. `rows` holds every row that it gave, and its `exit_status`."""

    def __init__(self, message: str, rows: Rows | None = None) -> None:
        super().__init__(message)
        self.rows = Rows(exit_status=_BAD_INPUT) if rows is None else rows


class InputError(Error, ValueError):
    """Bad usage or input, or an output that cannot be written: exit status 2."""


class WrongResultError(Error):
    """A wrong product or an impossible figure: exit status 3."""


class DeviceError(Error):
    """A device or provider is absent, crashed or hung, or no case could run: exit status 4."""


class GateError(Error):
    """`run(gate=True)` found a provider slower, or could not decide: exit status 1 or 5."""


ERRORS: dict[int, type[Error]] = {
    1: GateError,
    _BAD_INPUT: InputError,
    3: WrongResultError,
    4: DeviceError,
    5: GateError,
}


def _reasons(rows: Rows) -> list[str]:
    """Why rows have no figure. A skipped case is no failure, unless every case was skipped."""
    all_skipped = all(row.get("status") == "skipped" for row in rows)
    faults = ("skipped",) if all_skipped else ("wrong", "failed")
    lines = []
    for row in rows:
        if row.get("status") in faults:
            lines.append(f"{row.get('provider') or 'a case'}: {row['status']}: {row['reason']}")
        elif row.get("new_status") in faults:
            lines.append(f"{row['provider']}: {row['note']}")
    return list(dict.fromkeys(lines))[:_MOST_REASONS]


def explain(rows: Rows, messages: str) -> str:
    """The program's own words for its failure, out of all that it wrote on standard error."""
    if rows.exit_status < 0:
        return f"the program was ended by a signal: {signal.strsignal(-rows.exit_status)}"
    errors = [
        line.removeprefix("gemmscope: ")
        for line in messages.splitlines()
        if line.startswith("gemmscope: ") and not line.startswith("gemmscope: warning: ")
    ]
    # A verdict is not an error message, but the last paragraph that the program prints.
    return "\n".join(errors + _reasons(rows)) or messages.strip().rpartition("\n\n")[2]
