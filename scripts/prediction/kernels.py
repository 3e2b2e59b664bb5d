"""Scores `gemmscope roofline` on the measured GEMMs, expert layers and collectives."""

import json
import random
import tempfile
from collections.abc import Iterator
from pathlib import Path

import measured
from measured import Measurement
from scores import Point, Score, point_of, rows_for_cases, rows_of

DATA_CENTRE_GPUS = ["h100-sxm", "h200-sxm", "b200", "gb200", "a100-sxm-80gb"]

Scored = list[tuple[Measurement, Point]]


def score(build: Path, table: list[Measurement], *flags: str | Path) -> Scored:
    unseen = [one for one in table if one.held_out]
    cases = [case for one in unseen for case in one.cases]
    rows = iter(rows_for_cases(build, "roofline", cases, *flags))
    return [(one, point_of(one.time_us, [next(rows) for _ in one.cases])) for one in unseen]


def layers(scored: Scored, *dtypes: str) -> list[Point]:
    return [point for one, point in scored if one.dtype in dtypes and measured.is_layer(one)]


def neighbours(tables: list[list[Measurement]]) -> list[Point]:
    """Takes each time from M = 9 to 15 as a prediction of the next M, which is the same work."""
    points = []
    for table in tables:
        times = {
            tuple(one.cases[0]["M.N.K"]): one.time_us
            for one in table
            if one.dtype == "bfloat16" and measured.is_layer(one)
        }
        points += [Point(times[m + 1, n, k], us) for (m, n, k), us in times.items() if 9 <= m <= 15]
    return points


def as_stranger(build: Path, target: str, table: list[Measurement]) -> list[Point]:
    """Gives a GPU's peaks to a device with a new name, which must borrow its constants."""
    spec = next(row for row in rows_of(build, "devices", "--known") if row["short_name"] == target)
    stranger = {
        "name": "stranger",
        **{key: spec[key] for key in ("bfloat16", "peak_gbps", "cores")},
    }
    own = [one for one in table if one.dtype == "bfloat16" and measured.is_layer(one)]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "devices.json"
        path.write_text(json.dumps([stranger]))
        scored = score(build, own, "--device-table", path, "--target", "stranger")
    return [point for _, point in scored]


def gemm_scores(build: Path, data: Path) -> Iterator[Score]:
    tables = {target: measured.gemms(data, target) for target in measured.targets(data, "gemm")}
    scored = {name: score(build, table, "--target", name) for name, table in tables.items()}
    main = [pair for target in DATA_CENTRE_GPUS for pair in scored[target]]
    every = [pair for pairs in scored.values() for pair in pairs]
    yield Score("bfloat16 layers on these five GPUs", layers(main, "bfloat16"), (5, 15))
    for target in DATA_CENTRE_GPUS:
        yield Score(f"- {target}", layers(scored[target], "bfloat16"))
    own = [tables[target] for target in DATA_CENTRE_GPUS]
    yield Score("- noise: one measurement against its neighbour", neighbours(own))
    yield Score("bfloat16 layers on l40s", layers(scored["l40s"], "bfloat16"))
    points = [point for one, point in every if one.dtype == "bfloat16"]
    yield Score("bfloat16, all shapes and GPUs", points, (8, 25))
    yield Score("FP8 and NVFP4 layers", layers(every, "fp8", "fp8_block", "nvfp4"), (9, 25))
    others = [target for target in tables if not target.startswith("h")]
    points = [point for name in others for point in as_stranger(build, name, tables[name])]
    yield Score("bfloat16 layers of other architectures, borrowed from h100-sxm", points)


def other_routing(table: list[Measurement]) -> list[Point]:
    """The two power laws are nearly the same routing, so one predicts the other."""
    times = {(json.dumps(one.cases), one.routing): one.time_us for one in table}
    return [
        Point(us, times[cases, "power_law_1.01"])
        for (cases, routing), us in times.items()
        if routing == "power_law_1.2"
    ]


def expert_scores(build: Path, data: Path) -> Iterator[Score]:
    tables = {t: measured.expert_layers(data, t) for t in measured.targets(data, "experts")}
    scored = {name: score(build, table, "--target", name) for name, table in tables.items()}
    every = [point for pairs in scored.values() for _, point in pairs]
    yield Score("Expert layers", every, (15, 35))
    kept = {id(one) for table in tables.values() for one in measured.faster_kernels(table)}
    points = [point for pairs in scored.values() for one, point in pairs if id(one) in kept]
    yield Score("- without the slower of B200's two NVFP4 kernels", points)
    noise = [p for table in tables.values() for p in other_routing(measured.faster_kernels(table))]
    yield Score("- noise: one skewed routing against the other", noise)


def collective_scores(build: Path, data: Path) -> Iterator[Score]:
    points = []
    for target in measured.targets(data, "nccl"):
        unseen = [one for one in measured.collectives(data, target) if one.held_out]
        for name, devices in sorted({(one.name, one.devices) for one in unseen}):
            own = [one for one in unseen if (one.name, one.devices) == (name, devices)]
            # C is the message: 8 rows of bfloat16.
            cases = [measured.case_of("bfloat16", 8, one.message_bytes // 16, 64) for one in own]
            flags = ["--shard", "k" if name == "all_reduce" else "m", "--shards", str(devices)]
            rows = rows_for_cases(build, "roofline", cases, "--target", target, *flags)
            points += [
                point_of(one.time_us, [row], "expected_collective")
                for one, row in zip(own, rows, strict=True)
            ]
    yield Score("Collectives", points, (15, 35))


def cpu_scores(build: Path) -> Iterator[Score]:
    """Calibrates this machine, and then measures 100 other shapes on it."""
    draw = random.Random(19)

    def size(least: int, most: int, unit: int) -> int:
        return unit * int(round(least * (most / least) ** draw.random() / unit))

    shapes = [[size(1, 2048, 1), size(256, 4096, 64), size(256, 4096, 64)] for _ in range(100)]
    cases = [{"M.N.K": shape, "dtype": "float32", "layout": "NT"} for shape in shapes]
    flags = ["--device", "cpu", "--dtype", "float32"]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "calibration.jsonl"
        first = rows_of(build, "run", "--calibrate", *flags, "--output", path)
        expected = rows_for_cases(build, "roofline", cases, "--calibration", path)
    timed = rows_for_cases(build, "run", cases, *flags, "--max-time", "0.4s")
    points = [point_of(row["time_us"], [own]) for row, own in zip(timed, expected, strict=True)]
    yield Score(f"{timed[0]['device']} after `--calibrate`, float32", points, (10, 25))
    again = rows_of(build, "run", "--calibrate", *flags)
    noise = [Point(new["time_us"], old["time_us"]) for new, old in zip(again, first, strict=True)]
    yield Score("- noise: the calibration's own shapes, a minute later", noise)
