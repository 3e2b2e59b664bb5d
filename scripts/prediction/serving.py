"""Fits the constants of `gemmscope plan` to measured servers, and scores them.

    serving.py BUILD [DATA]

BUILD has the tests' tools. It prints the constants for src/analysis/plan/serving.c, and the errors.
"""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import measured
import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

Floats = NDArray[np.float64]

CONSTANTS = ["latency_share", "layer_us", "expert_layer_us", "prefill_share"]
WITH_EXPERTS = ["deepseek-v3", "gpt-oss-120b"]
SIZES = ["tp", "sequences", "prompt_tokens", "output_tokens"]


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

        start, bounds = [0.5, 20, 20, 1], (0, np.inf)
        fit = least_squares(
            errors, start, bounds=bounds, loss="soft_l1", f_scale=0.1, x_scale="jac"
        )
        return np.array(fit.x)


def read_servers(build: Path, data: Path) -> Servers:
    return Servers(build, data, measured.read_rows(data / "serving.csv"))


def left_out_errors(servers: Servers, fitter: Fitter, column: str) -> Floats:
    """The error of each server, from a fit that saw none with its value of the column."""
    errors, values = np.zeros(len(servers.rows)), servers.column(column)
    for value in set(values):
        own = values == value
        estimates = servers.estimate(fitter.fit(~own), own)[:, 1]
        errors[own] = np.abs(estimates / fitter.times[own] - 1)
    return errors


def summary(errors: Floats) -> str:
    return f"{np.median(errors):.1%} / {np.quantile(errors, 0.9):.1%} of {len(errors)}"


def main(build: Path, data: Path = measured.DEFAULT_FOLDER) -> None:
    servers = read_servers(build, data)
    fitter = Fitter(servers)
    for name, value in zip(CONSTANTS, fitter.fit(fitter.times > 0), strict=True):
        print(f".{name} = {value:.3g},")
    for column in ("model", "target"):
        errors, values = left_out_errors(servers, fitter, column), servers.column(column)
        print(f"Each {column} left out in turn: {summary(errors)}")
        for value in sorted(set(values)):
            print(f"  {value}: {summary(errors[values == value])}")
        if column == "model":
            sparse = np.isin(values, WITH_EXPERTS)
            print(f"  .dense_error: {summary(errors[~sparse])}")
            print(f"  .expert_error: {summary(errors[sparse])}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
