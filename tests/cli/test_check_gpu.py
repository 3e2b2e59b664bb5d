"""The steps of scripts/check-gpu, and its pack."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from checks import WITH_TORCH, ScriptedCheck, Summary, archived
from conftest import ROOT, Program, read_rows

DRY_RUN = {"SHRINK": "512", "STANDIN_CANDIDATES": "1"}


@pytest.fixture
def check(tmp_path):
    (tmp_path / "contenders/triton").mkdir(parents=True)
    return ScriptedCheck("gpu", tmp_path)


@pytest.fixture
def on_standin(gemmscope, cuda_libraries, tmp_path):
    """Runs those steps with the real program on a stand-in GPU."""

    def run(steps, code=0, **switches):
        env = {**DRY_RUN, **{f"STANDIN_{key}": value for key, value in switches.items()}}
        args = ("--output", "out", "--steps", steps, "--cuda-lib-dir", cuda_libraries)
        script = Program(ROOT / "scripts/check-gpu", tmp_path)
        script(*args, env={**env, "GEMMSCOPE": gemmscope.path}, code=code)
        return Summary.of(tmp_path / "out")

    return run


def sample_contenders(folder, cuda_libraries):
    """A contender that the stand-in GPU runs in CUTLASS's place, and two with no real kernel."""
    for name in ["cutlass/unused.o", "triton/manifest.json", "triton/a.cubin", "triton/a.ptx"]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("{}")
    (folder / "tilelang").mkdir()
    (folder / "tilelang/manifest.json").write_text("{}")
    for name in ["cutlass/libgemmscope-cutlass.so", "tilelang/a.so"]:
        shutil.copy(cuda_libraries / "libcontender.so", folder / name)
    return folder


def test_the_whole_check_from_the_pack(build, cuda_libraries, traced_plugin, tmp_path):
    contenders = sample_contenders(tmp_path / "built", cuda_libraries)
    pack = Program(ROOT / "scripts/dist", tmp_path)(build, contenders).out.split(" (needs")[0]
    subprocess.run(["tar", "-xf", pack, "-C", tmp_path], check=True)
    (root,) = tmp_path.glob("gemmscope-*-check")
    packed = {path.name for path in root.glob("contenders/*/*")}
    assert packed == {"libgemmscope-cutlass.so", "manifest.json", "a.cubin", "a.ptx", "a.so"}
    # The stand-ins are slow. test_cuda.py runs the real suites.
    suite = {"benchmark_settings": {"warmup_iter": 1, "prof_iter": 2}}
    suite["cases"] = [{"dtype": "bf16", "M.N.K": [16, 16, 32]}]
    for path in root.glob("share/gemmscope/configs/conformance*.json"):
        path.write_text(json.dumps(suite))

    env = {**WITH_TORCH, **DRY_RUN, "XLA_PLUGIN": traced_plugin}
    args = ("--output", "out", "--deadline", "1h", "--skip", "split-k,hopper-[01],python-*,sweep")
    script = Program(root / "scripts/check-gpu", tmp_path)
    script(*args, "--cuda-lib-dir", cuda_libraries, env=env, code=2)
    out = tmp_path / "out"
    summary = Summary.of(out)
    # The two manifests are empty, which must cost the other contenders nothing.
    assert summary.problems == {"triton": "FAILED (2)", "tilelang": "FAILED (2)"}
    assert "not run" not in summary.verdicts.values()
    assert summary.texts["bake-off"].startswith("3 ok")
    assert "manifest.json" in summary.texts["triton"]
    for step, words in {
        "best-bfloat16": "TFLOPS",
        "sustained-bfloat16": "sustained ",
        "best-fp8": "TFLOPS",
        "native-gemm": "x cublaslt at",
        "epilogues": "bias and activations: 24 ok, 0 skipped",
        "groups": "in a grouped kernel",
        "grouped-vs-loop": "us (loop) against",
        "torch": "its speed",
        "soak": "sustained",
        "peak": "burst",
        "rate": "MHz after",
    }.items():
        assert words in summary.texts[step], step

    top = {path.name for path in out.iterdir() if path.suffix != ".gz"}
    assert top == {"summary.txt", "log.txt", "rows.jsonl", "system.txt", "steps"}
    assert f"{cuda_libraries}/libcublasLt.so.13" in (out / "system.txt").read_text()
    of_steps = [path for path in out.glob("steps/*/*.jsonl") if path.stem != "traced"]
    assert len(read_rows(out / "rows.jsonl")) == sum(len(read_rows(path)) for path in of_steps)
    Program(root / "bin/gemmscope", tmp_path)("report", out / "rows.jsonl")
    names = " ".join(archived(out))
    for part in ["timers/rows.jsonl", "torch/rows.jsonl", "bake-off/report.html", ".xplane.pb"]:
        assert part in names


def test_a_pack_that_is_too_large_is_refused(build, cuda_libraries, tmp_path):
    contenders = sample_contenders(tmp_path / "built", cuda_libraries)
    (contenders / "triton/a.cubin").write_bytes(os.urandom(1 << 20) * 50)
    result = Program(ROOT / "scripts/dist", tmp_path)(build, contenders, code=1)
    assert "must be under 50 MiB" in result.err
    assert all(path.stat().st_size < 50 << 20 for path in build.glob("*-check.tar.gz"))


def test_the_steps_go_in_order_of_value_and_keep_the_evidence(check):
    check.add_command("sleep", "")
    summary = check(changes={"best-bfloat16": {"settings": {"load": "burst"}}})
    assert summary.headline.startswith("PASSED.") and not summary.problems
    order = ["run", "types", "hopper-0", "best-bfloat16", "torch", "soak", "peak", "all-devices"]
    called = list(dict.fromkeys(call["step"] for call in check.calls()))
    assert [step for step in called if step in [*order, "rate"]] == [*order, "rate"]
    assert check.calls()[0]["args"][:-1] == ["run", "--format", "jsonl", "--output"]
    assert "the answer of nvidia-smi -q" in (check.out / "system.txt").read_text()

    def arguments(step):
        return [" ".join(call["args"]) for call in check.calls(step)]

    assert "--device cuda:all" in arguments("all-devices")[0]
    assert "--duration 5000ms --interval 0.1" in arguments("rate")[0]
    # Exact counts would turn the burst into launches that run back to back.
    assert not {"--load", "--warmup", "--prof-iter"} & set(check.calls("best-bfloat16")[0]["args"])
    assert summary.texts["best-bfloat16"].startswith("burst 780.0 TFLOPS")
    assert "--load sustained" in arguments("sustained-bfloat16")[0]
    assert summary.texts["torch"].startswith("1.005x its speed")
    assert "--provider cublaslt,jax --timer trace" in arguments("python-jax")[0]
    for step, mask in {"types": "1", "host-checks": "3", "bake-off": "1"}.items():
        call = check.calls(step)[0]
        assert call["CUBLASLT_LOG_MASK"] == mask
        assert ("--single-launch" in call["args"]) == (mask == "3")
        assert Path(call["CUBLASLT_LOG_FILE"]).parent == check.out / "steps" / step


SKIPPED = {"status": "skipped", "exit": 4}
TUNED = {"provider": "cublaslt-tuned"}
REFUSED = {"dtype": "float16", "status": "skipped"}


@pytest.mark.parametrize(
    ("step", "changes", "code", "verdict"),
    [
        ("run", {"run": {"device_id": "cpu"}}, 4, "FAILED (4)"),
        ("best-bfloat16", {"*": {"tflops": 779.9}}, 1, "MISSED"),
        ("best-bfloat16", {"*": {"tflops": 60, "device": "NVIDIA H200 NVL"}}, 0, "shown"),
        ("best-bfloat16", {"*": {"tflops": 779.9}, "devices": {"status": "failed"}}, 1, "MISSED"),
        ("best-fp8", {"best-fp8": SKIPPED}, 4, "FAILED (4)"),
        ("native-gemm", {"*": {"speedup": 0.949}}, 1, "MISSED"),
        ("trace-vs-event", {"trace-vs-event/event": {"time_us": 2039}}, 0, "passed"),
        ("trace-vs-event", {"trace-vs-event/event": {"time_us": 1959}}, 1, "MISSED"),
        ("trace-vs-event", {"trace-vs-event/trace": {"exit": 4}}, 4, "FAILED (4)"),
        ("torch", {"torch": {"speedup": 0.99}}, 1, "MISSED"),
        ("python-torch", {"*": {"exit": 3, "status": "wrong"}}, 3, "FAILED (3)"),
        ("sweep", {"*": {"time_us": 1e-9}}, 1, "MISSED"),
        ("sweep", {"*": {"exit": 124}}, 4, "OUT OF TIME"),
        ("sweep", {"*": {"exit": 124, "device": "Tesla T4"}}, 0, "shown"),
        ("timers", {"*": {"exit": 124, "status": "wrong"}}, 3, "FAILED (3)"),
        ("soak", {"*": {"exit": 124, "status": "failed"}}, 4, "FAILED (4)"),
        (
            "soak",
            {"*": {"exit": 124, "status": "failed", "verdict": "incomplete"}},
            4,
            "OUT OF TIME",
        ),
        ("timers", {"*": {"exit": 139}}, 4, "FAILED (4)"),
        ("hopper-0", {"hopper-0": SKIPPED}, 4, "FAILED (4)"),
        ("hopper-0", {"hopper-0": SKIPPED, "devices": {"status": "failed"}}, 4, "FAILED (4)"),
        ("epilogues", {"epilogues/fused": REFUSED}, 4, "FAILED (4)"),
        ("epilogues", {"epilogues/strided": REFUSED}, 4, "FAILED (4)"),
        ("epilogues", {"epilogues": {**REFUSED, "dtype": "int8"}}, 0, "passed"),
        ("epilogues", {"epilogues": REFUSED, "devices": {"peak_source": None}}, 0, "passed"),
        ("groups", {"groups": REFUSED}, 4, "FAILED (4)"),
        ("grouped-vs-loop", {"grouped-vs-loop/all": {"status": "skipped"}}, 4, "FAILED (4)"),
        ("types", {"devices": {"status": "failed"}}, 4, "FAILED (4)"),
        ("split-k", {"*": {"status": "wrong", "exit": 3, "only": TUNED}}, 3, "FAILED (3)"),
        ("split-k", {"*": {"status": "skipped", "only": TUNED}}, 4, "FAILED (4)"),
    ],
)
def test_the_verdicts(check, step, changes, code, verdict):
    assert check("--steps", step, changes=changes, code=code).verdicts[step] == verdict


def test_a_wrong_product_outranks_any_other_status(check):
    changes = {"run": {"exit": 4}, "top-k": {"exit": 3}, "timers": {"exit": 4}}
    summary = check("--steps", "run,top-k,timers", changes=changes, code=3)
    assert summary.headline.startswith("FAILED") and len(summary.problems) == 3


def test_only_pytorch_and_jax_need_python(check):
    summary = check("--steps", "run,torch,xla", env={"PYTHON": "absent", "XLA_PLUGIN": ""})
    assert summary.without("not chosen") == {"run": "passed", "torch": "not run", "xla": "not run"}


def test_a_slow_first_devices_removes_no_step(check):
    changes = {"devices": {"status": "failed", "exit": 124}}
    summary = check("--steps", "device,hopper-0,best-fp8", changes=changes, code=4)
    assert summary.without("not chosen") == {
        "device": "OUT OF TIME",
        "hopper-0": "passed",
        "best-fp8": "shown",
    }


def test_a_hang_in_native_takes_no_other_step_with_it(check):
    steps = "conformance-gpu,hopper-0,hopper-1,native-gemm,bake-off"
    summary = check("--steps", steps, changes={"hopper-0": {"exit": 124}}, code=4)
    assert summary.problems == {"hopper-0": "OUT OF TIME"} and check.limit_s("hopper-0") <= 20
    assert summary.texts["native-gemm"] == "the step hopper-0 did not pass"
    assert summary.texts["bake-off"].endswith("did not pass: native")
    providers = {c["step"]: c["args"][c["args"].index("--provider") + 1] for c in check.calls()}
    with_native = {step: names for step, names in providers.items() if "native" in names.split(",")}
    assert with_native == {"hopper-0": "native", "hopper-1": "native"}


@pytest.mark.parametrize(
    ("scaling", "capability", "version", "code"),
    [
        ("tensor", "8.9", "12.1.0", 4),
        ("tensor", "8.6", "13.1.0", 0),
        ("row", "9.0", "12.9.0", 4),
        ("row", "9.0", "12.8.4", 0),
        ("block128", "9.0", "12.10.0", 4),
        ("block128", "10.0", "13.1.0", 0),
        ("block32", "10.0", "12.8.0", 4),
        ("block16", "12.0", "13.1.0", 4),
    ],
)
def test_a_scaling_that_the_gpu_should_take_must_run(check, scaling, capability, version, code):
    changes = {
        "*": {"details": f"compute capability {capability}", "library": f"cuBLASLt {version}"},
        "types": {"status": "skipped", "only": {"scaling": scaling}},
    }
    text = check("--steps", "types", changes=changes, code=code).texts["types"]
    assert (f"with {scaling} scaling" in text) == (code == 4)


@pytest.mark.parametrize(
    ("provider", "capability", "version", "code"),
    [
        ("cublas", "8.0", "12.4.5", 0),
        ("cublas", "8.0", "12.5.0", 4),
        ("cublaslt", "9.0", "13.3.0", 0),
        ("cublaslt", "9.0", "13.11.0", 4),
        ("cublaslt", "10.0", "13.3.0", 4),
        ("cublaslt", "12.0", "13.11.0", 0),
    ],
)
def test_a_loop_fails_where_the_library_has_a_grouped_kernel(
    check, provider, capability, version, code
):
    changes = {
        "*": {"details": f"compute capability {capability}", "library": f"cuBLAS {version}"},
        "groups": {"dtype": "float16", "grouping": "loop", "only": {"provider": provider}},
    }
    text = check("--steps", "groups", changes=changes, code=code).texts["groups"]
    assert (f"ran as a loop on {provider}" in text) == (code == 4)


def test_grouped_time_is_shown_beside_that_of_separate_products(check):
    changes = {"grouped-vs-loop/one": {"time_us": 5}, "grouped-vs-loop/all": {"time_us": 50}}
    text = check("--steps", "grouped-vs-loop", changes=changes).texts["grouped-vs-loop"]
    assert text.startswith("cublaslt 50.0 us (grouped) against 80.0, cublas 50.0 us")
    assert "--shape 256x1536x2048 " in " ".join(check.calls("grouped-vs-loop")[1]["args"])


def test_a_recent_cublaslt_groups_on_blackwell(on_standin):
    summary = on_standin("groups", GPUS="b200", CUBLAS_VERSION="130400")
    assert summary.texts["groups"].endswith("18 in a grouped kernel, 2 in a loop")


@pytest.mark.parametrize(("gpus", "fp8"), [("t4", "not run"), ("b200", "shown")])
def test_what_another_gpu_lacks_is_listed_and_is_no_failure(on_standin, gpus, fp8):
    summary = on_standin("types,hopper-0,best-fp8", GPUS=gpus)
    assert summary.without("not chosen") == {
        "types": "passed",
        "hopper-0": "not run",
        "best-fp8": fp8,
    }


def test_the_known_fault_of_cublaslt_is_reported_and_is_no_failure(on_standin):
    summary = on_standin("split-k", FAULT="split_k_drops_tail", CANDIDATES="4")
    assert summary.verdicts["split-k"] == "passed"
    assert "NN cublaslt wrong, NN cublaslt-tuned ok" in summary.texts["split-k"]
