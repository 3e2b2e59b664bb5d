"""Result rows with chosen times, for the commands that read results."""

import json

OLD_HEADER = (
    "timestamp,device,tpu_gen,timing_mode,dtype,m,n,k,time_us,tflops,bandwidth_gbps,mfu_percent,"
    "peak_tflops"
)


def row(time_us=1000.0, m=4096, n=4096, k=4096, dtype="bfloat16", spread=0.01, **changes):
    ok = changes.get("status", "ok") == "ok"
    timing = {
        "time_us": time_us,
        "ci_low_us": time_us * (1 - spread),
        "ci_high_us": time_us * (1 + spread),
        "samples": 100,
    }
    return {
        "timestamp": "2026-03-01T10:00:00+00:00",
        "schema": 1,
        "status": "ok",
        "host": "node",
        "device": "NVIDIA H100 SXM5",
        "device_id": "cuda:0",
        "op": "gemm",
        "m": m,
        "n": n,
        "k": k,
        "batch": 1,
        "layout": "NN",
        "dtype": dtype,
        "provider": "cublaslt",
        "math": dtype,
        "timer": "event",
        "cache": "cold",
        "settings": {},
        "peak_tflops": 989.4,
        "peak_gbps": 3352.0,
        "peak_source": "datasheet",
        **(timing if ok else {}),
        **changes,
    }


def at_rate(tflops, m, n=4096, k=4096, **changes):
    return row(2 * m * n * k / tflops / 1e6, m, n, k, **changes)


def save(path, *rows):
    path.write_text("".join(json.dumps(one) + "\n" for one in rows))
    return path.name


def old_line(time_us, m, dtype="bfloat16"):
    tflops = 2 * m * 8192 * 8192 / time_us / 1e6
    figures = f"{time_us},{tflops:.6f},100.25,{tflops / 9.18:.6f},918.0"
    return (
        f"2026-02-11T02:12:20,Google TPU v6e (Trillium),v6e,trace,{dtype},{m},8192,8192,{figures}"
    )
