"""Files from outside the project that are easy to misread."""

import pytest
from conftest import shared_data
from log_readings import describe

READ = {
    "cutlass-profiler.csv": ["1536x2048x1024 NT f16"],
    "list-input-dtype.csv": ["16*8x768x4096 NN e4m3,e4m3,bf16"],
    "list-outdtype.csv": ["48x384x4096 NN bf16,bf16,f32"],
    "list-transposes.csv": [
        "1500x24x1500 NN bf16",
        "1500x24x1500 TN bf16",
        "1500x900x1500 NT bf16",
    ],
    "onednn2-gemm-api.log": ["6x192x384 NN f32"],
    "ranks-srun.log": ["40x768x512 NT bf16"],
    "ranks-torchrun.log": ["40x768x512 NT bf16"],
}
SAID = {
    "bert-assumed.json": "0.335 billion",
    "eagle3-draft.json": "a draft model of EAGLE-3",
    "fused-moe-profile.json": "vllm::moe_forward took 95.00 us",
    "gzipped-config.json.gz": "0.374 billion",
    "infinity.json": "0.374 billion",
    "kimi-k2.json": "1026.407 billion",
    "sparse-2of4.json": "2:4 sparse, and replay as dense",
}
REFUSED = {
    "no-backend-config.hlo": "lacks its backend_config",
    "rocprofv3.json.gz": "no GEMM found",
    "shapes-in-code.h": "no GEMM found",
    "thousands-points.csv": "ambiguous",
    "wrapped-bench-line.log": "1 malformed",
}


@pytest.fixture
def shapes(gemmscope):
    folder = shared_data("faults/workloads")
    return lambda name, code=0: gemmscope("shapes", folder / name, "--format=jsonl", code=code)


@pytest.mark.parametrize("name", READ)
def test_the_right_cases(shapes, name):
    rows = shapes(name).rows
    assert [(describe(row), row["count"]) for row in rows] == [(case, 1) for case in READ[name]]


@pytest.mark.parametrize("name", [*SAID, *REFUSED])
def test_what_is_said(shapes, name):
    assert {**SAID, **REFUSED}[name] in shapes(name, code=2 * (name in REFUSED)).err
