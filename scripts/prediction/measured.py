"""Reads the measured times of NVIDIA's ai-dynamo/aiconfigurator (Apache-2.0) as gemmscope's cases.

Each table is split in two by shape. fit.py sees one half, and accuracy.py scores the other.
"""

import csv
import gzip
import json
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Case = dict[str, Any]

REPOSITORY = Path(__file__).resolve().parents[2]
DEFAULT_FOLDER = REPOSITORY.parent / "shared/data/measured"

# The tables' names of types, as the keys of a case.
TYPES: dict[str, Case] = {
    "bfloat16": {"dtype": "bfloat16"},
    "fp8": {"dtype": "float8_e4m3fn", "scaling": "tensor"},
    "fp8_block": {"dtype": "float8_e4m3fn", "scaling": "block128"},
    "nvfp4": {"dtype": "nvfp4"},
    "w4a16_mxfp4": {"dtype": "bfloat16", "b_dtype": "mxfp4"},
    "w4a8_mxfp4_mxfp8": {"dtype": "mxfp8", "b_dtype": "mxfp4"},
}


@dataclass
class Measurement:
    """One time, which covers all of its cases."""

    dtype: str
    cases: list[Case]
    time_us: float
    held_out: bool
    routing: str = ""


@dataclass
class Collective:
    name: str
    devices: int
    message_bytes: int
    time_us: float
    held_out: bool


def targets(folder: Path, table: str) -> list[str]:
    names = (path.name.split(".")[0] for path in folder.glob(f"{table}-*.csv*"))
    return sorted(name.removeprefix(f"{table}-") for name in names)


def read_rows(path: Path) -> list[dict[str, str]]:
    with gzip.open(path, "rt") if path.suffix == ".gz" else path.open() as lines:
        return list(csv.DictReader(lines))


def is_held_out(*shape: str) -> bool:
    return zlib.crc32(" ".join(shape).encode()) % 100 >= 50


def case_of(dtype: str, m: int, n: int, k: int) -> Case:
    return {"M.N.K": [m, n, k], "layout": "NT", "out_dtype": "bfloat16", **TYPES[dtype]}


def gemms(folder: Path, target: str) -> list[Measurement]:
    return [
        Measurement(
            row["dtype"],
            [case_of(row["dtype"], int(row["M"]), int(row["N"]), int(row["K"]))],
            float(row["time_us"]),
            is_held_out(row["N"], row["K"]),
        )
        for row in read_rows(folder / f"gemm-{target}.csv.gz")
    ]


def is_layer(measurement: Measurement) -> bool:
    return all(1024 <= size <= 32768 for size in measurement.cases[0]["M.N.K"][1:])


def expert_layer(row: dict[str, str]) -> Measurement:
    hidden, width = int(row["hidden"]), int(row["intermediate"]) // int(row["tp"])
    rows = int(row["tokens"]) * int(row["topk"])
    groups = {
        "op": "grouped-gemm",
        "groups": int(row["experts"]),
        "experts_per_token": int(row["topk"]),
        "routing": "even" if row["routing"] == "balanced" else "skewed",
    }
    cases = [
        case_of(row["dtype"], rows, n, k) | groups
        for n, k in [(2 * width, hidden), (hidden, width)]
    ]
    # The layers with mxfp4 weights are all of one size, so their token counts are split.
    keys = ["tokens"] if "mxfp4" in row["dtype"] else ["hidden", "intermediate", "experts", "tp"]
    held_out = is_held_out(*(row[key] for key in keys))
    return Measurement(row["dtype"], cases, float(row["time_us"]), held_out, row["routing"])


def expert_layers(folder: Path, target: str) -> list[Measurement]:
    return [expert_layer(row) for row in read_rows(folder / f"experts-{target}.csv.gz")]


def faster_kernels(table: list[Measurement]) -> list[Measurement]:
    """The NVFP4 layers were measured with two kernels, about three times apart, which the table
    does not name. This keeps the faster, and drops the layers that only one of them ran."""
    pairs: dict[str, list[Measurement]] = {}
    for one in table:
        if one.dtype == "nvfp4":
            pairs.setdefault(json.dumps([one.cases, one.routing]), []).append(one)
    faster = [min(pair, key=lambda one: one.time_us) for pair in pairs.values() if len(pair) > 1]
    return [one for one in table if one.dtype != "nvfp4"] + faster


def collectives(folder: Path, target: str) -> list[Collective]:
    """The sizes are powers of two. Every second one is held out, in turn for each ring."""
    return [
        Collective(
            row["collective"],
            int(row["devices"]),
            int(row["bytes"]),
            float(row["time_us"]),
            (int(row["bytes"]) * int(row["devices"])).bit_length() % 2 == 1,
        )
        for row in read_rows(folder / f"nccl-{target}.csv")
        if row["collective"] in ("all_reduce", "all_gather")
    ]


def write_config(path: Path, cases: list[Case]) -> None:
    path.write_text(json.dumps({"cases": cases}))
