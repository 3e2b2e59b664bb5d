"""The program's exit statuses, as exceptions."""

from __future__ import annotations

import signal

from ._results import Rows


class Error(Exception):
    """The program failed. `rows` holds every row that it gave, and its `exit_status`."""

    rows: Rows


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
    2: InputError,
    3: WrongResultError,
    4: DeviceError,
    5: GateError,
}

_MOST_REASONS = 5


def _reasons(rows: Rows) -> list[str]:
    """Why rows have no figure. A skipped case is no failure, unless every case was skipped."""
    unmeasured = [row for row in rows if row.get("reason") and row.get("provider")]
    failures = [row for row in unmeasured if row["status"] != "skipped"]
    if not failures and len(unmeasured) < len(rows):
        return []
    lines = [f"{r['provider']}: {r['status']}: {r['reason']}" for r in failures or unmeasured]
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
