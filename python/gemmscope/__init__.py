"""Measures, predicts and compares GEMMs by running the `gemmscope` program.

Each function is the command of the same name. Its keywords are that command's flags, which
`gemmscope COMMAND --help` lists: `max_time="2s"` is `--max-time 2s`.

    rows = gemmscope.run(shape=(2048, 2048, 2048), dtype=["float32", "int8"])
    pandas.DataFrame(rows)
"""

from ._commands import compare, plan, report, roofline, run, shapes
from ._errors import DeviceError, Error, GateError, InputError, WrongResultError
from ._installation import PREFIX
from ._results import Report, Row, Rows

__all__ = [
    "PREFIX",
    "DeviceError",
    "Error",
    "GateError",
    "InputError",
    "Report",
    "Row",
    "Rows",
    "WrongResultError",
    "compare",
    "plan",
    "report",
    "roofline",
    "run",
    "shapes",
]
