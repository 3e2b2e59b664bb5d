"""Plays gemmscope for check-gpu and check-tpu, with rows that just meet every target.

STANDIN_CHANGES is a JSON object. Its keys are a step's name, "STEP/FILE", "devices" or "*", and its
values are fields that replace those of the rows. These fields do more:

  exit    the exit status
  hang    after writing its rows, wait to be killed
  only    apply the changes only to rows that have these values

Each call is appended to the file STANDIN_CALLS.
"""

import json
import os
import sys
import time

ROW = {
    "device_id": os.environ["STANDIN_BACKEND"] + ":0",
    "status": "ok",
    "device": "NVIDIA H200",
    "details": "compute capability 9.0",
    "peak_source": "datasheet",
    "library": "cuBLASLt 13.1.0",
    "dtype": "bfloat16",
    "m": 8192,
    "n": 8192,
    "k": 8192,
    "layout": "NT",
    "grouping": "grouped",
    "cache": "warm",
    "time_us": 2000,
    "tflops": 780,
    "baseline": "cublaslt",
    "speedup": 0.95,
    "warmup_launches": 10,
    "samples": 6,
    "launches_per_sample": 10**6,
    "stop_reason": "count",
    "kind": "interval",
    "verdict": "ok",
}


def option(name, default):
    return sys.argv[sys.argv.index(name) + 1] if name in sys.argv else default


def cases():
    for word in sys.argv:
        if word.endswith("cases.json"):
            with open(word) as file:
                return json.load(file)["cases"]
    return [{} for _ in option("--shape", "").split(",")]


def main():
    path = sys.argv[-1] if "--output" in sys.argv else None
    file = path.split("/steps/")[-1].removesuffix(".jsonl") if path else sys.argv[1]
    step = file.split("/")[0]
    script = json.loads(os.environ["STANDIN_CHANGES"])
    changes = [script[key] for key in dict.fromkeys(["*", step, file]) if key in script]
    lines = ""
    for case in cases():
        for provider in option("--provider", "cublaslt").split(","):
            row = {**ROW, **case, "provider": provider}
            if step == "torch":
                row.update(baseline="torch", speedup=1.005)
            for change in changes:
                if change.get("only", {}).items() <= row.items():
                    row.update({key: value for key, value in change.items() if key != "only"})
            lines += json.dumps(row, separators=(",", ":")) + "\n"
    if path:
        with open(path, "w") as out:
            out.write(lines)
    print(lines, end="", flush=True)
    print(f"a message from {file}", file=sys.stderr, flush=True)
    log = {key: value for key, value in os.environ.items() if key.startswith("CUBLASLT_LOG")}
    with open(os.environ["STANDIN_CALLS"], "a") as calls:
        print(json.dumps({"step": step, "args": sys.argv[1:], **log}), file=calls)
    last = {key: value for change in changes for key, value in change.items()}
    if last.get("hang"):
        time.sleep(600)
    sys.exit(last.get("exit", 0))


if __name__ == "__main__":
    main()
