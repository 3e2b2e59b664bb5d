"""scripts/check-gpu, and the script that times PyTorch for it."""

import json
import sys
import tarfile
from pathlib import Path

import pytest
from conftest import ROOT, Program, read_rows

pytestmark = pytest.mark.unsanitized

WITH_TORCH = {"PYTHON": sys.executable, "PYTHONPATH": str(ROOT / "tests/standins/python")}


def verdicts(result):
    table = result.out.split("\n\n")[-2].splitlines()
    return {line[:15].strip(): (line[16:27].strip(), line[28:]) for line in table}


def test_check_gpu_from_the_tarball(unpacked, cuda_libraries, traced_plugin, tmp_path):
    # The stand-ins are slow, and the steps have time limits. test_cuda.py runs the real suites.
    types = ["f64", "f32", "tf32", "bf16", "f16", "int8", "fp8"]
    cases = [{"dtype": types}, {"dtype": "e5m2", "b_dtype": "fp8"}]
    suite = {"benchmark_settings": {"warmup_iter": 1, "prof_iter": 2}}
    suite["cases"] = [{**case, "M.N.K": [16, 16, 32]} for case in cases]
    for path in unpacked.glob("share/gemmscope/configs/conformance*.json"):
        path.write_text(json.dumps(suite))
    env = {**WITH_TORCH, "STANDIN_TORCH_US": "50", "SHRINK": "512", "XLA_PLUGIN": traced_plugin}
    env["STANDIN_CANDIDATES"] = "2"
    check = Program(unpacked / "scripts/check-gpu", tmp_path)
    found = verdicts(check("--cuda-lib-dir", cuda_libraries, env=env, code=None))
    for step in [
        "device",
        "conformance",
        "conformance-gpu",
        "types",
        "host-checks",
        "top-k",
        "timers",
        "hopper-2",
        "bake-off",
        "xla",
    ]:
        assert found[step][0] == "passed", (step, found[step])
    figures = {"best-fp8": "TFLOPS", "torch": "its speed", "sweep": "165 cases"}
    for step, unit in {**figures, "native-gemm": "x cublaslt at", "triton": "not run"}.items():
        assert found[step][0] == "-" and unit in found[step][1], (step, found[step])
    assert "/build/contenders/cutlass " in found["cutlass"][1]
    (archive,) = tmp_path.glob("gemmscope-gpu-*.tar.gz")
    with tarfile.open(archive) as files:
        names = " ".join(files.getnames())
    for part in ["log.txt", "summary.txt", "timers.jsonl", "torch.jsonl", ".xplane.pb"]:
        assert part in names


# Gives each step one row, with the changes that $CHANGES has under the step's name.
FAKE = """#!{python} -IS
import json, os, sys
step = os.path.basename(sys.argv[-1]).removesuffix(".jsonl")
row = dict(status="ok", device="NVIDIA H200", device_id="cuda:0", dtype="bfloat16", m=1, n=2, k=3,
           layout="NT", time_us=2000, tflops=790, warmup_launches=10, samples=6,
           launches_per_sample=10**6 if step == "sweep" else 1)
row["op"] = "gemm"
names = {{"conformance": ["cublaslt", "cublaslt-tuned", "cublas"], "bake-off": ["native"] * 2}}
if step == "bake-off":
    row.update(m=4096, baseline="cublaslt", speedup=0.95)
if sys.argv[1] == "devices":
    step, row["peak_tflops"] = "devices", dict(bfloat16=989, mxfp4=9)
row.update(json.loads(os.environ["CHANGES"]).get(step, {{}}))
with open(sys.argv[-1], "w") if "--output" in sys.argv else sys.stdout as out:
    for name in names.get(step, [step]):
        print(json.dumps(dict(row, provider=name), separators=(",", ":")), file=out)
sys.exit(row.get("exit", 0))
"""


@pytest.mark.parametrize(
    ("changes", "code", "failures"),
    [
        ({}, 0, {}),
        ({"bfloat16": {"tflops": 779.9}}, 1, {"best-bfloat16": "MISSED"}),
        ({"bfloat16": {"tflops": 60}, "devices": {"device": "NVIDIA H200 NVL"}}, 0, {}),
        ({"event": {"time_us": 2039}}, 0, {}),
        ({"bake-off": {"speedup": 0.949}}, 1, {"native-gemm": "MISSED"}),
        ({"bake-off": {"m": 2048}}, 1, {"native-gemm": "MISSED"}),
        ({"triton": {"exit": 3, "status": "wrong"}}, 3, {"triton": "FAILED (3)"}),
        ({"event": {"time_us": 1959}}, 1, {"trace-vs-event": "MISSED"}),
        ({"after-torch": {"time_us": 2030}}, 1, {"torch": "MISSED"}),
        ({"sweep": {"time_us": 1e-6}}, 1, {"sweep": "MISSED"}),
        ({"sweep": {"exit": 124}}, 0, {}),
        ({"timers": {"exit": 124}}, 4, {"timers": "OUT OF TIME"}),
        ({"devices": {"peak_tflops": {"int8": 5}}}, 4, {"types": "FAILED (4)"}),
        (
            {"conformance": {"exit": 4}, "top-k": {"exit": 3}, "trace": {"exit": 4}},
            3,
            {"conformance": "FAILED (4)", "top-k": "FAILED (3)", "trace-vs-event": "FAILED (4)"},
        ),
    ],
)
def test_the_verdicts(tmp_path, changes, code, failures):
    fake = tmp_path / "fake"
    fake.write_text(FAKE.format(python=sys.executable))
    fake.chmod(0o755)
    env = {**WITH_TORCH, "STANDIN_TORCH_US": "2010", "CHANGES": json.dumps(changes)}
    (tmp_path / "triton").mkdir()
    result = Program(ROOT / "scripts/check-gpu", tmp_path)(
        env={**env, "GEMMSCOPE": fake, "CONTENDERS": tmp_path}, code=code
    )
    found = verdicts(result)
    assert {
        step: verdict
        for step, (verdict, _) in found.items()
        if verdict not in ("passed", "-") and not step.startswith("Speeds")
    } == failures
    assert "torch" in failures or found["torch"][1].startswith("1.005x its speed")


@pytest.mark.parametrize(("time_us", "batch"), [(3, 83), (3, 1), (900, 1)])
def test_torch_is_timed_without_the_hosts_pace(tmp_path, time_us, batch):
    row = {"status": "ok", "device_id": "cuda:0", "dtype": "float16", "layout": "NT"}
    row |= {"m": 2, "n": 3, "k": 4, "warmup_launches": 5, "samples": 300}
    (tmp_path / "in").write_text(json.dumps({**row, "launches_per_sample": batch}))
    env = {**WITH_TORCH, "STANDIN_TORCH_US": str(time_us)}
    Program(Path(sys.executable), tmp_path)(
        ROOT / "tests/peers/torch_matmul.py", "in", "out", env=env
    )
    assert read_rows(tmp_path / "out")[0]["time_us"] == pytest.approx(time_us)
