"""Fits the constants of `gemmscope plan` to measured servers, and scores them.

    serving.py BUILD [DATA]

BUILD has the tests' tools. It writes src/analysis/plan/serving_fit.c. Run it after fit.py and a new
build, since a server's GEMMs have their expected times.
"""

import json
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import measured
import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares
from scores import Point, Score

Floats = NDArray[np.float64]

CONSTANTS = ["latency_share", "layer_us", "expert_us", "prefill_share"]
WITH_EXPERTS = ["deepseek-v3", "gpt-oss-120b"]
SIZES = ["tp", "sequences", "prompt_tokens", "output_tokens"]

OUTPUT = measured.REPOSITORY / "src/analysis/plan/serving_fit.c"
HEAD = """\
/* Written by `make fits`; do not edit. It is fitted to the servers that NVIDIA measured for
 * ai-dynamo/aiconfigurator (Apache-2.0). */
#include "analysis/plan/serving.h"

const gs_serving_fit gs_fitted_serving = {"""


@dataclass
class Servers:
    build: Path
    data: Path
    rows: list[dict[str, str]]

    def column(self, name: str) -> NDArray[np.str_]:
        return np.array([row[name] for row in self.rows])

    def estimate(self, constants: Floats, chosen: NDArray[np.bool_]) -> Floats:
        """Each chosen server's step_ms and tpot_ms, from the program's own code."""
        models = self.data.parent / "workloads/models"
        servers = [
            [str(models / f"{row['model']}.json"), row["target"], row["weights"]]
            + [int(row[size]) for size in SIZES]
            for row, is_chosen in zip(self.rows, chosen, strict=True)
            if is_chosen
        ]
        command = [str(self.build / "tests/time_servers"), *map(str, constants)]
        lines = subprocess.check_output(command, input=json.dumps(servers), text=True)
        return np.array([line.split() for line in lines.splitlines()], dtype=np.float64)


class Fitter:
    """A step and a prefill are linear in the first three constants, so four runs give them for all.

    The last constant multiplies the wait for prefills.
    """

    def __init__(self, servers: Servers) -> None:
        self.times = servers.column("tpot_ms").astype(np.float64)
        probes = np.array([[0, 0, 0, 1], [1, 0, 0, 1], [0, 1, 0, 1], [0, 0, 1, 1]], np.float64)
        runs = np.array([servers.estimate(probe, self.times > 0) for probe in probes])
        self.base, self.slopes = runs[0], runs[1:] - runs[0]

    def fit(self, seen: NDArray[np.bool_]) -> Floats:
        def errors(constants: Floats) -> Floats:
            step, whole = (self.base + np.tensordot(constants[:3], self.slopes, 1)).T
            return np.array(np.log((step + constants[3] * (whole - step)) / self.times)[seen])

        start, bounds = [0.5, 20, 0.1, 1], (0, np.inf)
        fit = least_squares(
            errors, start, bounds=bounds, loss="soft_l1", f_scale=0.1, x_scale="jac"
        )
        return np.array(fit.x)


def left_out(servers: Servers, fitter: Fitter, column: str) -> dict[str, list[Point]]:
    """The servers with each value of the column, by a fit that saw none of them."""
    points, values = {}, servers.column(column)
    for value in sorted(set(values)):
        own = values == value
        estimates = servers.estimate(fitter.fit(~own), own)[:, 1]
        points[str(value)] = list(map(Point, fitter.times[own], estimates))
    return points


def serving_scores(build: Path, data: Path) -> Iterator[Score]:
    servers = Servers(build, data, measured.read_rows(data / "serving.csv"))
    fitter = Fitter(servers)
    models, gpus = (left_out(servers, fitter, column) for column in ("model", "target"))
    every = [point for points in models.values() for point in points]
    yield Score("`plan`'s time per output token, with each model left out in turn", every, (10, 30))
    yield from (Score(f"- {model}", points) for model, points in models.items())
    yield Score("- with each GPU left out in turn", [p for points in gpus.values() for p in points])


def main(build: Path, data: Path = measured.DEFAULT_FOLDER) -> None:
    servers = Servers(build, data, measured.read_rows(data / "serving.csv"))
    fitter = Fitter(servers)
    constants = zip(CONSTANTS, fitter.fit(fitter.times > 0), strict=True)
    lines = [f"    .{name} = {value:.3g}," for name, value in constants]
    models = left_out(servers, fitter, "model")
    for name, has_experts in ("dense_error", False), ("expert_error", True):
        points = [p for m, own in models.items() if (m in WITH_EXPERTS) == has_experts for p in own]
        median, tail = Score(name, points).errors()
        lines.append(f"    .{name} = {{{median / 100:.3f}, {tail / 100:.3f}}},")
    OUTPUT.write_text("\n".join([HEAD, *lines, "};", ""]))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
