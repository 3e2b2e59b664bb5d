"""Runs gemmscope, and sums up how far its expected times are from measured ones."""

import json
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import measured
import numpy as np

Row = dict[str, Any]


@dataclass
class Point:
    """A measured time, and what was expected of it, in one unit. A band that is unknown is None."""

    measured: float
    expected: float
    band: tuple[float, float] | None = None


@dataclass
class Score:
    """One line of the table. The target is a median and a 90th percentile, in per cent."""

    name: str
    points: list[Point]
    target: tuple[float, float] | None = None

    def errors(self) -> tuple[float, float]:
        errors = [100 * abs(point.expected / point.measured - 1) for point in self.points]
        return float(np.median(errors)), float(np.percentile(errors, 90))

    def percent_in_band(self) -> float | None:
        inside = [p.band[0] <= p.measured <= p.band[1] for p in self.points if p.band]
        return 100 * sum(inside) / len(inside) if inside else None


HEADINGS = (
    "| Data that the fit has not seen | Times | Median error | 90th percentile | In the band "
    "| Target |\n|---|--:|--:|--:|--:|---|"
)


def line_of(score: Score) -> str:
    median, tail = score.errors()
    inside = score.percent_in_band()
    band = "" if inside is None else f"{inside:.0f}%"
    target = ""
    if score.target:
        met = median <= score.target[0] and tail <= score.target[1]
        target = f"{score.target[0]:g}% / {score.target[1]:g}%: {'met' if met else 'missed'}"
    cells = [score.name, f"{len(score.points):,}", f"{median:.1f}%", f"{tail:.1f}%", band, target]
    return f"| {' | '.join(cells)} |"


def rows_of(build: Path, *arguments: str | Path) -> list[Row]:
    command = [str(build / "gemmscope"), *map(str, arguments), "--format", "jsonl"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        raise SystemExit(f"{' '.join(command)} failed:\n{done.stderr}")
    return [json.loads(line) for line in done.stdout.splitlines()]


def rows_for_cases(
    build: Path, command: str, cases: list[measured.Case], *flags: str | Path
) -> list[Row]:
    """One row for each case, in their order."""
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder) / "cases.json"
        measured.write_config(config, [case | {"label": str(i)} for i, case in enumerate(cases)])
        rows = {row["label"]: row for row in rows_of(build, command, config, *flags)}
    return [rows[str(i)] for i in range(len(cases))]


def point_of(time_us: float, rows: list[Row], field: str = "expected") -> Point:
    """The rows together stand for the measured time."""
    ends = "_us", "_low_us", "_high_us"
    us, low, high = (sum(row[field + end] for row in rows) for end in ends)
    return Point(time_us, us, (low, high))
