"""Fits the constants of the expected times, and writes src/model/devices/device_fits.c.

    fit.py BUILD [DATA]

BUILD has the tests' tools. Only the half of the data that accuracy.py does not score is read.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import measured
import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

Fit = dict[str, list[float]]

OUTPUT = measured.REPOSITORY / "src/model/devices/device_fits.c"

FAMILIES = {
    "bfloat16": "BFLOAT16",
    "fp8": "FP8",
    "fp8_block": "FP8_BLOCK",
    "nvfp4": "NVFP4",
    "w4a16_mxfp4": "MXFP4_WEIGHTS",
    "w4a8_mxfp4_mxfp8": "MXFP8_MXFP4",
}

# The benchmark took turns among six sets of operands, which shared the L2 cache.
OPERAND_SETS = 6
L2_MB = {"a100-sxm-80gb": 40, "b200": 126, "gb200": 126, "h100-sxm": 50, "h200-sxm": 50, "l40s": 96}

HEAD = """\
/* Written by `make fits`; do not edit. A kernel's constants are in the order of gs_constant, and
 * are followed by its two bands, quantise_launch_us and cached_mb. */
#include "model/devices/device_fits.h"

const char gs_fits_credit[] = "NVIDIA's ai-dynamo/aiconfigurator at 095f58a (Apache-2.0)";

/* clang-format off */
#define KERNEL(...) &(const gs_kernel_fit){__VA_ARGS__}
#define COLLECTIVE(...) &(const gs_collective_fit){__VA_ARGS__}

const gs_device_fits gs_fitted_devices[] = {"""


def figures(values: list[float]) -> str:
    return ", ".join(f"{float(f'{round(value, 3):.3g}'):g}" for value in values)


def fit_kernel(build: Path, target: str, seen: list[measured.Measurement], cached_mb: float) -> Fit:
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder) / "cases.json"
        cases = [case | {"recorded_us": one.time_us} for one in seen for case in one.cases]
        measured.write_config(config, cases)
        command = [str(build / "tests/fit_kernel"), target, str(config), str(cached_mb)]
        return dict(json.loads(subprocess.check_output(command)))


def kernel_lines(
    build: Path, target: str, member: str, table: list[measured.Measurement]
) -> list[str]:
    cached_mb = L2_MB[target] / OPERAND_SETS if member == "plain" else 0
    seen = {dtype: [o for o in table if o.dtype == dtype and not o.held_out] for dtype in FAMILIES}
    fits = {dtype: fit_kernel(build, target, own, cached_mb) for dtype, own in seen.items() if own}
    lines = []
    for dtype, fit in fits.items():
        launch_us, *others = fit["constants"]
        # What a narrow type's launch takes beyond bfloat16's goes to the kernels that quantise A.
        own_us = (
            min(launch_us, fits["bfloat16"]["constants"][0]) if member == "plain" else launch_us
        )
        bands = ", ".join(f"{{{figures(fit[band])}}}" for band in ("short_band", "long_band"))
        lines += [
            f"     .{member}[GS_FAMILY_{FAMILIES[dtype]}] = KERNEL(",
            f"         {{{figures([own_us, *others])}}},",
            f"         {bands}, {figures([launch_us - own_us, cached_mb])}),",
        ]
    return lines


def link_gbps(build: Path, target: str) -> float:
    command = [str(build / "gemmscope"), "devices", "--known", "--format", "jsonl"]
    rows = map(json.loads, subprocess.check_output(command).splitlines())
    return float(next(row["link_gbps"] for row in rows if row["short_name"] == target)) / 2


def fit_collective(seen: list[measured.Collective], rounds: int, gbps: float) -> str:
    """The formula is that of expected_collective.c within one node."""
    ring, size, time_us = np.array([[c.devices, c.message_bytes, c.time_us] for c in seen]).T
    floor_us = rounds * size * (ring - 1) / ring / gbps * 1e-3

    def errors(constants: NDArray[np.float64]) -> NDArray[np.float64]:
        launch_us, hop_us, link_share, switch_share, protocol_us, protocol_mb = constants
        share = np.where(ring >= 8, switch_share, link_share)
        us = launch_us + rounds * (ring - 1) * hop_us + floor_us / share
        us += protocol_us * size / (size + protocol_mb * 1e6)
        return np.array(np.log(time_us / us))

    bounds = ([0, 0, 0.1, 0.1, 0, 0.1], [100, 10, 1, 1, 500, 100])
    start = [5, 1, 0.8, 0.8, 20, 4]
    fit = least_squares(errors, start, bounds=bounds, loss="soft_l1", f_scale=0.03).x
    # The errors of a fit's own samples are too small, by about the share that its constants take.
    spread = errors(fit) * len(seen) / (len(seen) - len(fit))
    band = np.exp(np.quantile(spread, [0.1, 0.9], method="weibull"))
    return f"{figures(list(fit))}, {{{figures(list(band))}}}"


def device_lines(build: Path, data: Path, target: str) -> list[str]:
    lines = [f'    {{.short_name = "{target}",']
    gemms = measured.gemms(data, target)
    # Half of the grid is shapes that no model has, so those that models have count three times.
    gemms += 2 * [one for one in gemms if measured.is_layer(one)]
    lines += kernel_lines(build, target, "plain", gemms)
    if target in measured.targets(data, "experts"):
        layers = measured.faster_kernels(measured.expert_layers(data, target))
        lines += kernel_lines(build, target, "grouped", layers)
    if target in measured.targets(data, "nccl"):
        table = measured.collectives(data, target)
        for name, rounds in ("all_reduce", 2), ("all_gather", 1):
            seen = [one for one in table if one.name == name and not one.held_out]
            fit = fit_collective(seen, rounds, link_gbps(build, target))
            lines.append(f"     .{name} = COLLECTIVE({fit}),")
    return [*lines, "    },"]


def main(build: Path, data: Path = measured.DEFAULT_FOLDER) -> None:
    targets = measured.targets(data, "gemm")
    if not targets:
        sys.exit(f"fit.py: {data} has no measurements")
    lines = [line for target in targets for line in device_lines(build, data, target)]
    OUTPUT.write_text("\n".join([HEAD, *lines, "    {0},", "};", "/* clang-format on */", ""]))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
