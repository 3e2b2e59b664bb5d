"""Rows of many devices, invented so that the truth is known."""

import csv
import io
import json
import random
from datetime import UTC, datetime, timedelta

from invented import at_rate, save

HEALTHY = {
    "power_limit_w": 700.0,
    "sm_clock_mhz": 1755.0,
    "power_w": 690.0,
    "temperature_c": 66.0,
    "throttle_reasons": "power_cap",
    "versions": {"gemmscope": "0.1.0", "driver": "550.54", "library": "12.4"},
}


def when(seconds):
    return (datetime(2026, 3, 1, 10, tzinfo=UTC) + timedelta(seconds=seconds)).isoformat()


def case(host, gpu=0, tflops=700.0, m=4096, at=0, run=None, **changes):
    where = {"host": host, "device_id": f"cuda:{gpu}", "device_uuid": f"GPU-{host}-{gpu}"}
    how = {"timestamp": when(at), "run_id": run or f"r{at}", **HEALTHY}
    types = dict.fromkeys(("b_dtype", "out_dtype"), changes.get("dtype", "bfloat16"))
    return at_rate(tflops, m, **{**where, **how, **types, "scaling": None, **changes})


def soak(host, gpu=0, tflops=650.0, at=0, seconds=60, intervals=6, summary=None, **changes):
    def one(elapsed, rate, **own):
        fields = {"settings": {"soak": True}, "elapsed_s": elapsed, **changes, **own}
        row = case(host, gpu, rate, 8192, at + elapsed, f"s{at}", **fields)
        return {**row, "tflops": rate}

    step = seconds / intervals
    rows = [
        one(step * i, tflops * (1 + 0.06 / i**2), kind="interval", throttled=i > 2)
        for i in range(1, intervals + 1)
    ]
    end = {"kind": "summary", "verdict": "ok", "complete": True, "duration_s": seconds}
    end |= {"sustained_tflops": tflops, "wrong_launches": 0, "checked_percent": 2.5}
    return [*rows, {**one(seconds, tflops, **end), **(summary or {})}]


def corrupt(rows, index=2):
    rows[index] |= {"status": "wrong", "reason": "one bit of C[5,9] differs", "tflops": None}
    return rows


def peak(host, burst, sustained, m):
    own = {"kind": "peak", "settings": {"peak": True}, "sustained_tflops": sustained}
    return {**case(host, 0, burst, m, **own), "tflops": burst}


def unopened(host, gpu=0, at=0, **changes):
    where = {"host": host, "device_id": f"cuda:{gpu}", "run_id": f"r{at}", **changes}
    return {"timestamp": when(at), "schema": 1, "status": "failed", "reason": "Xid 79", **where}


def others(count=4, make=case, **options):
    made = [make(f"peer{i}", **options) for i in range(count)]
    return [row for one in made for row in (one if isinstance(one, list) else [one])]


def sweep(host, *shares, **changes):
    return [case(host, 0, 700 * share, 1024 << i, **changes) for i, share in enumerate(shares)]


def as_csv(rows, delimiter=","):
    def cell(value):
        return json.dumps(value) if isinstance(value, dict | bool) else value

    out = io.StringIO()
    names = list({key: 0 for one in rows for key in one})
    writer = csv.DictWriter(out, names, delimiter=delimiter)
    writer.writeheader()
    writer.writerows({key: cell(value) for key, value in one.items()} for one in rows)
    return out.getvalue()


SLOW = {("node07", 3): 0.90, ("node31", 0): 0.925, ("node64", 7): 0.6}
WRONG = {("node12", 5), ("node50", 1)}
ABSENT = {("node23", 6), *(("node40", gpu) for gpu in range(8))}


def write_cluster(folder, hosts=64, sizes=(256, 2048, 8192), intervals=6):
    """Chips differ by 1%, and a case by 0.5% more; but the smallest, bound by its launch, by 3%."""
    chance = random.Random(8)
    folder.mkdir()
    for host in (f"node{i:02}" for i in range(1, hosts + 1)):
        rows = []
        for gpu in (gpu for gpu in range(8) if (host, gpu) not in ABSENT):
            speed = SLOW.get((host, gpu), chance.gauss(1, 0.01))
            seen = {"sm_clock_mhz": 1755 * speed, "temperature_c": chance.gauss(66, 2)}
            seen["power_limit_w"] = 500.0 if speed == 0.9 else 700.0
            for m in sizes:
                rate = min(700, m / 2) * speed * chance.gauss(1, 0.03 if m == 256 else 0.005)
                rows.append(case(host, gpu, rate, m, **seen))
            load = soak(host, gpu, 650 * speed, 100, 1800, intervals, **seen)
            rows += corrupt(load) if (host, gpu) in WRONG else load
        if rows:
            save(folder / f"{host}.jsonl", *rows)
    (folder / "hosts").write_text(f"node[01-{hosts}]\n")
    return (folder.name, "--expect-hosts", folder / "hosts", "--expect-devices=8")
