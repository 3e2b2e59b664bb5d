"""The CUDA back end, on the stand-in libraries of tests/standins/cuda."""

import re
import shutil
import subprocess

import pytest
from conftest import ROOT, Gpu, Program

SMALL = ("--shape", "64x96x128", "--dtype", "bf16")
ALL_THREE = ("--provider", "cublaslt,cublaslt-tuned,cublas")
LAYOUTS = ["NN", "NT", "TN", "TT"]


def link(libraries, folder, *names, major=13):
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        (source,) = libraries.glob(f"lib{name}.so.*")
        (folder / source.name.replace(".13", f".{major}")).symlink_to(source)
    return folder


def statuses(rows):
    return [row["status"] for row in rows]


@pytest.mark.parametrize("provider", ["cublaslt", "cublaslt-tuned", "cublas"])
def test_every_type_and_layout(gpu, config, provider):
    shapes = [[1, 1, 1, 1], [1, 65, 33, 1], [65, 1, 33, 1], [33, 65, 1, 1], [13, 63, 513, 1]]
    types = ["float64", "float32", "tfloat32", "bfloat16", "float16"]
    suite = config(
        {"dtype": types, "layout": LAYOUTS, "M.N.K.batch": [*shapes, [9, 20, 31, 3]]},
        {"dtype": types[3:], "out_dtype": "float32", "layout": LAYOUTS, "M.N.K": [7, 9, 70]},
        {"dtype": "int8", "M.N.K.batch": [[1, 4, 4, 1], [33, 68, 132, 1], [5, 16, 32, 3]]},
    )
    rows = gpu.measure(suite, "--provider", provider).rows
    assert statuses(rows) == ["ok"] * 131
    for row in rows:
        assert row["math"] == row["dtype"] and row["exact_coverage"] == 1
        assert (row["layout"] == "NT") or row["dtype"] != "int8"
    bits = {row["dtype"]: row["math_bits"] for row in rows if row["k"] == 513}
    assert bits["float32"] > 23 and 9 < bits["tfloat32"] < 11
    live = {kind for kind, count in gpu.log["live"].items() if count}
    assert live <= {"kernels", "functions", "contexts"}


@pytest.mark.slow
@pytest.mark.parametrize("suite", ["conformance.json", "conformance-gpu.json"])
def test_the_shipped_conformance_cases(gpu, suite):
    rows = gpu.measure(ROOT / "configs" / suite, "--prof-iter", "1").rows
    wide = [row for row in rows if row["dtype"] in ("float32", "bfloat16", "float16")]
    assert wide
    for row in wide:
        lacks = row["b_dtype"] not in (None, row["dtype"]) or row["activation"] in (
            "silu",
            "swiglu",
        )
        assert row["status"] == ("skipped" if lacks else "ok")
    assert {"int8", "float8_e4m3fn"} < {row["dtype"] for row in rows if row["status"] == "ok"}


NARROW = {
    "tensor": {"dtype": "fp8"},
    "fast": {"dtype": "fp8", "fast_accum": True},
    "mixed": {"dtype": "e5m2", "b_dtype": "fp8"},
    "both e5m2": {"dtype": "e5m2"},
    "row": {"dtype": "fp8", "scaling": "row"},
    "block128": {"dtype": "fp8", "scaling": "block128"},
    "mxfp8": {"dtype": "mxfp8"},
    "mxfp4": {"dtype": "mxfp4"},
    "nvfp4": {"dtype": "nvfp4"},
    "NN": {"dtype": "fp8", "layout": "NN"},
}


@pytest.mark.parametrize(
    "model,takes",
    [
        ("l40s", []),
        ("h100", ["row", "block128"]),
        ("b200", ["mxfp8", "nvfp4", "NN"]),
        ("rtx5090", ["mxfp8", "nvfp4"]),
    ],
)
def test_narrow_formats_run_where_the_library_has_them(gpu, config, model, takes):
    shape = {"M.N.K": [36, 272, 288], "out_dtype": ["bf16", "f32"]}
    suite = config(*[{**case, **shape, "label": label} for label, case in NARROW.items()])
    rows = gpu.measure(suite, GPUS=model).rows
    ran = [row["label"] for row in rows if row["status"] == "ok"]
    assert ran[::2] == ran[1::2] == ["tensor", "fast", "mixed", *takes]
    for row in rows:
        assert row["layout"] == ("NN" if row["label"] == "NN" else "NT")
        assert row["settings"].get("fast_accum", False) == (row["label"] == "fast")
        assert row["status"] == "skipped" or row["peak_tflops"] > 0


@pytest.mark.parametrize("memory_mib,sets", [(1000, 2), (220, 1)])
def test_large_operands_get_two_sets_if_every_provider_has_room(gpu, memory_mib, sets):
    # One set is 16 MiB, four times the T4's cache. The back end keeps 144 MiB for itself.
    args = ("--shape", "1x2048x2048", "--cache", "cold", "--prof-iter", "2")
    args = (*args, "--provider", "cublaslt,cublaslt-tuned")
    rows = gpu.measure(*args, GPUS="t4", MEMORY_MIB=memory_mib, CANDIDATES=1).rows
    assert [row["rotated_bytes"] for row in rows] == [sets * 4 * (2048 + 2) * 2048] * 2


def test_scales_are_rotated_with_their_operands(gpu):
    args = ("--shape", "36x272x288", "--dtype", "fp8", "--scaling", "row,block128")
    assert statuses(gpu.measure(*args, "--cache", "cold", GPUS="mig").rows) == ["ok"] * 2


@pytest.mark.parametrize(
    "model,args,reason",
    [
        ("h100", "--dtype fp8 --layout TN", "in layout NT"),
        ("h100", "--dtype fp8 --shape 8x8x24", "K to be a multiple of 16"),
        ("h100", "--dtype e5m2", "--b-dtype float8_e4m3fn"),
        ("h100", "--dtype nvfp4", "compute capability 10.0"),
        ("h100", "--dtype fp8 --provider cublas", "try --provider cublaslt"),
        ("h100", "--dtype bf16 --b-dtype int8", "has no bfloat16 x int8"),
        ("h100", "--dtype bf16 --out-dtype f16", "no kernel for bfloat16 -> float16"),
        ("h100", "--shape 1x1x2147483648", "below 2^31"),
        ("h100", "--shape 200000x200000x8", "GiB of memory"),
        ("a100", "--dtype fp8", "compute capability 8.9"),
        ("t4", "--dtype tf32", "compute capability 8.0"),
        ("t4", "--dtype bf16 --provider cublas", "compute capability 8.0"),
    ],
)
def test_a_skip_says_what_would_run(gpu, model, args, reason):
    shape = () if "--shape" in args else ("--shape", "32x32x64")
    row = gpu.measure(*shape, *args.split(), GPUS=model, code=4).row
    assert row["status"] == "skipped" and reason in row["reason"]


def test_a_skip_keeps_the_librarys_words(gpu):
    result = gpu.measure("--shape", "8x8x24", "--dtype", "fp8", code=4)
    words = "[cublasLtMatmulAlgoGetHeuristic: not supported (15): fp8 and fp4 need columns"
    assert words in result.row["reason"] and "[cublasLt]" not in result.err
    none = gpu.measure(*SMALL, CANDIDATES=0, code=4).row
    assert none["status"] == "skipped" and "found no algorithm" in none["reason"]


def test_a_log_that_the_user_asked_for_is_left_alone(gpu):
    args = ("--shape", "8x8x24", "--dtype", "fp8")
    assert "[cublasLt][Error]" in gpu.measure(*args, env={"CUBLASLT_LOG_MASK": "1"}, code=4).err


def test_an_invalid_value_fails_the_row_unless_a_rule_explains_it(gpu):
    args = ("--shape", "32x32x128", "--dtype", "fp8", "--scaling", "row")
    ours = gpu.measure(*args, FAULT="forgets_scales", code=4).row
    assert ours["status"] == "failed"
    assert "invalid value (7): a scale mode needs its pointer" in ours["reason"]
    theirs = gpu.measure(*args, FAULT="forgets_scales", GPUS="b200", code=4).row
    assert theirs["status"] == "skipped" and "needs compute capability 9.0 [" in theirs["reason"]


def test_a_variable_that_changes_the_math_skips_that_type(gpu):
    args = ("--shape", "8x8x8", "--dtype", "tf32,f32")
    rows = gpu.measure(*args, env={"NVIDIA_TF32_OVERRIDE": "0"}).rows
    assert statuses(rows) == ["skipped", "ok"]
    assert rows[1]["settings"]["environment"] == "NVIDIA_TF32_OVERRIDE=0"


def test_fast_accumulation_is_another_case_to_resume(gpu, tmp_path):
    args = ("--shape", "8x16x32", "--dtype", "fp8,bf16", "--resume", "r.csv")
    assert len(gpu.measure(*args).rows) == 2
    assert gpu.measure(*args, "--fast-accum").row["settings"] == {"fast_accum": True}
    assert gpu.measure(*args, "--fast-accum").rows == []


def test_a_row_says_where_and_how(gpu):
    args = ("--shape", "32x32x32", "--dtype", "f16", "--device", "cuda:1", "--max-time", "0.005")
    row = gpu("run", *args, "--format", "jsonl", GPUS="h100,t4").row
    assert (row["device"], row["device_id"]) == ("Tesla T4", "cuda:1")
    assert re.fullmatch(r"GPU-\w{8}(-\w{4}){3}-\w{12}", row["device_uuid"])
    assert (row["provider"], row["timer"], row["cache"]) == ("cublaslt", "event", "cold")
    assert row["versions"]["library"] == "cuBLASLt 13.1.0"
    assert row["versions"]["driver"].startswith("CUDA 13.0, driver ")
    assert row["rotated_bytes"] >= 2 * 4 * 2**20
    assert (row["peak_tflops"], row["peak_source"]) == (65, "datasheet")
    assert row["kernel"] in gpu.log["launches"]
    assert row["bound"] == "launch" and "is not subtracted" in row["warnings"]
    assert row["roofline_percent"] == pytest.approx(100 * row["launch_floor_us"] / row["time_us"])
    assert (row["temperature_c"], row["throttle_reasons"]) == (61, "none")


def test_block_scales_need_a_recent_library(gpu):
    args = ("--shape", "32x32x128", "--dtype", "fp8", "--scaling", "tensor,row")
    rows = gpu.measure(*args, CUBLAS_VERSION=120804).rows
    assert statuses(rows) == ["ok", "skipped"] and "cuBLASLt 12.9" in rows[1]["reason"]


def test_each_op_has_its_own_default_provider(gpu, config):
    rows = gpu.measure(
        config({"M.N.K": [8, 8, 8]}, {"op": "topk-softmax", "tokens": 2, "experts": 8, "topk": 2})
    ).rows
    assert [(row["provider"], row["status"]) for row in rows] == [
        ("cublaslt", "ok"),
        ("native", "ok"),
    ]


def test_the_summary_keeps_variants_of_a_type_apart(gpu):
    args = ("--shape", "32x32x128", "--dtype", "fp8", "--scaling", "tensor,row")
    summary = gpu.measure(*args, "--out-dtype", "bf16,f32").err
    assert len(re.findall(r"^float8_e4m3fn.* 1 .* NT$", summary, re.M)) == 4
    assert "float8_e4m3fn -> float32 with row scaling" in summary


def test_the_timers_agree_on_a_long_launch_of_two_kernels(gpu):
    args = ("--shape", "16x16x4096", "--dtype", "f32", "--provider", "cublaslt-tuned")
    rows = {
        timer: gpu.measure(*args, "--timer", timer, SLOWDOWN=30000).row
        for timer in ["event", "trace", "event-naive", "host"]
    }
    trace = rows["trace"]
    assert " + " in trace["kernel"] and trace["time_us"] > 1000
    assert (trace["timing_mode"], trace["trace_basis"]) == ("trace", "kernels")
    assert rows["event"]["time_us"] == pytest.approx(trace["time_us"], rel=0.02)
    assert rows["host"]["time_us"] > 0.98 * trace["time_us"]
    assert not any("empty kernel" in (row["warnings"] or "") for row in rows.values())


def test_the_gate_keeps_the_hosts_pace_out(gpu):
    def time_us(timer):
        args = ("--cache", "warm", "--max-time", "0.01", "--timer", timer, "--format", "jsonl")
        return gpu("run", *SMALL, *args).row["time_us"]

    # The stand-in's host takes 4 us to submit a launch.
    assert time_us("trace") < time_us("event") < 4 < time_us("event-naive")


@pytest.mark.parametrize("provider", ["cublaslt", "cublaslt-tuned"])
def test_a_batch_is_halved_until_the_queue_holds_it(gpu, provider):
    args = ("--provider", provider, "--cache", "warm", "--max-time", "0.02", "--format", "jsonl")
    roomy = gpu("run", *SMALL, *args, CANDIDATES=2).row
    short = gpu("run", *SMALL, *args, CANDIDATES=2, QUEUE_ENTRIES=32).row
    assert short["launches_per_sample"] < 32 < roomy["launches_per_sample"]
    # Each sample pays once for its events.
    assert roomy["time_us"] < short["time_us"] < 1.1 * roomy["time_us"]


def test_a_gate_is_tried_before_it_is_relied_on(gpu):
    result = gpu.measure(*SMALL, FAULT="launches_block")
    assert "every launch waits for the GPU" in result.err
    assert (result.row["status"], result.row["timer"]) == ("ok", "trace")


def test_an_offset_is_reported_and_never_subtracted(gpu):
    plain = gpu.measure(*SMALL).row
    offset = gpu.measure(*SMALL, EVENT_OFFSET_US=19).row
    assert offset["time_us"] - plain["time_us"] == pytest.approx(19, abs=0.2)
    assert offset["launch_floor_us"] - plain["launch_floor_us"] == pytest.approx(19, abs=0.2)


def test_sensors_under_a_power_cap(gpu):
    args = (*SMALL, "--warmup", "30", "--prof-iter", "30")
    full = gpu.measure(*args, SLOWDOWN=400000).row
    capped = gpu.measure(*args, SLOWDOWN=400000, FAULT="throttled").row
    assert (full["throttle_reasons"], capped["throttle_reasons"]) == ("none", "power_cap")
    assert capped["sm_clock_mhz"] == pytest.approx(0.7 * full["sm_clock_mhz"], abs=1)
    assert full["power_w"] == 560
    # It is null if this machine was too busy to keep the stand-in's duty up.
    assert full["joules_per_tflop"] in (None, pytest.approx(560 / full["tflops"]))


def test_a_rate_beyond_the_observed_clock_is_impossible(gpu):
    args = ("--shape", "256x256x256", "--dtype", "f64", "--timer", "trace", "--prof-iter", "9")
    row = gpu.measure(*args, FAULT="fast_clock", code=3).row
    assert row["reason"].startswith("impossible") and row["tflops"] is None


@pytest.mark.parametrize("checks", [(), ("--kernel-module", "none")])
@pytest.mark.parametrize(
    "fault,dtype,reason",
    [
        ("wrong_element", "bf16", "exact check: C["),
        ("wrong_element:3+", "f32", "check after timing: C["),
        ("skip_last_k", "int8", "exact check"),
        ("no_output", "f16", "was never written"),
        ("no_output:10+", "f16", "check after timing: C[0,0] was never written"),
        ("tf32", "f32", "precision probe: a product keeps"),
        ("ignore_scales", "nvfp4", "exact check"),
        ("overrun", "bf16", "past the end"),
        ("modify_a", "bf16", "changed its input"),
    ],
)
def test_a_wrong_product_is_caught_on_the_device_and_on_the_host(gpu, checks, fault, dtype, reason):
    args = ("--shape", "40x96x128", "--dtype", dtype, *checks)
    row = gpu.measure(*args, FAULT=fault, GPUS="b200", code=3).row
    assert row["status"] == "wrong" and reason in row["reason"]


def test_the_device_and_the_host_make_and_judge_the_same_operands(gpu, config):
    suite = config(
        {"dtype": ["f64", "f32", "f16"], "layout": LAYOUTS, "M.N.K.batch": [33, 65, 131, 2]},
        {"dtype": ["int8", "fp8", "mxfp8", "nvfp4"], "M.N.K": [130, 48, 160]},
        {"dtype": "f32", "M.N.K": [[140000, 1, 2], [1, 140000, 2], [2, 2, 140000]]},
    )
    on_device = gpu.measure(suite, GPUS="b200").rows
    on_host = gpu.measure(suite, "--kernel-module", "none", GPUS="b200").rows
    assert statuses(on_device) == statuses(on_host) == ["ok"] * 19
    for ours, hosts in zip(on_device, on_host, strict=True):
        assert ours["error"] == pytest.approx(hosts["error"], rel=0.01)


def test_set_up_moves_no_matrix_over_the_bus(gpu):
    def costs(shape):
        # With one sample, both have the same checks.
        gpu.measure("--shape", shape, "--dtype", "f32", "--warmup", 0, "--prof-iter", 1)
        log = gpu.log
        return log["bytes"]["device_to_host"] + log["bytes"]["host_to_device"], log["calls"][
            "cuLaunchKernel"
        ]

    assert costs("32768x64x16") == costs("128x64x16")


@pytest.mark.parametrize(
    "fault,args,reason",
    [
        ("illegal_address:9", (), "CUDA_ERROR_ILLEGAL_ADDRESS"),
        ("hang:9", ("--timeout", "2"), "did not return"),
    ],
)
def test_a_device_error_costs_one_row(gpu, fault, args, reason):
    # The second case ends before its ninth product.
    cases = ("--shape", "8x8x8", "--dtype", "f32,e5m2", "--b-dtype", "f32", *args)
    rows = gpu.measure(*cases, FAULT=fault, code=4).rows
    assert statuses(rows) == ["failed", "skipped"] and reason in rows[0]["reason"]


@pytest.mark.parametrize(
    "timer,fault,reason",
    [
        ("event", "matmul_syncs", "on a blocked stream"),
        ("trace", "cupti_drops", "CUPTI lost"),
        ("trace", "cupti_zeros", "CUPTI lost"),
    ],
)
def test_a_timer_that_fails_is_not_swapped(gpu, timer, fault, reason):
    row = gpu.measure(*SMALL, "--timer", timer, FAULT=fault, code=4).row
    assert (row["status"], row["timer"]) == ("failed", timer)
    assert reason in row["reason"] and "try --timer host" in row["reason"]


def loaded_functions():
    return re.findall(r"X\([01], [^,]+, (\w+)", (ROOT / "src/backend/cuda/abi.h").read_text())


# The run goes on without these, or has its answer by then.
DISPENSABLE = re.compile(
    "nvml|Destroy|Free|Unload|Release|GetError|String|cuptiGetVersion|Uuid|MemGetInfo|Capture|Graph"
    "|(Func|Kernel)GetName|ModuleLoad|GetFunction|HostAlloc|HostGet|WaitValue|Dropped|Logger"
)


# Only contenders call these; test_hopper.py and test_contenders.py make them fail.
FOR_CONTENDERS = {
    "cuLaunchKernelEx",
    "cuFuncSetAttribute",
    "cuFuncGetParamInfo",
    "cuTensorMapEncodeTiled",
}

# test_cuda_inference.py makes these fail.
FOR_GROUPS = {"cublasGemmGroupedBatchedEx", "cublasLtGroupedMatrixLayoutCreate"}


def test_any_call_may_fail(gpu):
    args = ("--shape", "8x16x32", "--batch", "1,2", "--provider", "cublaslt,cublas")
    args = (*args, "--cache", "weights", "--prof-iter", "1")
    for function in sorted(set(loaded_functions()) - FOR_CONTENDERS - FOR_GROUPS):
        timer = ("--timer", "trace") if function.startswith("cupti") else ()
        result = gpu.measure(*args, *timer, FAIL=function, GPUS="mig", code=None)
        if DISPENSABLE.search(function):
            assert result.code == 0 and set(statuses(result.rows)) == {"ok"}, (function, result)
        elif re.search("cublasLt.+Create|cuMemAlloc", function):
            # These fail for lack of memory, which skips a case.
            assert result.code == 4 or function in result.out, (function, result)
        else:
            assert result.code == 4 and "skipped" not in statuses(result.rows), (function, result)
        assert "crash" not in result.err, (function, result.err)


def test_our_kernels_are_examined_before_they_are_trusted(gpu):
    assert "they cannot fill a matrix" in gpu.measure(*SMALL, FAULT="idle_kernels", code=4).err
    gpu.measure(*SMALL, "--kernel-module", "none", FAULT="idle_kernels")


@pytest.mark.parametrize("model", ["h100", "other64"])
def test_top_k(gpu, build, model):
    module = ("--kernel-module", build / "kernels/kernels.ptx") if model == "other64" else ()
    args = ("--op", "topk-softmax", "--tokens", "9", "--experts", "5,60,128,200,300,1000,1100")
    rows = gpu.measure(*args, "--topk", "5", "--dtype", "bf16,f32", *module, GPUS=model).rows
    assert statuses(rows) == ["ok"] * 14
    assert {row["provider"] for row in rows} == {"native"}
    assert len({row["kernel"] for row in rows}) == 12


def test_another_vendors_gpu(gpu, build):
    result = gpu.measure(*SMALL, GPUS="other")
    assert "checked on the host" in result.err and "gs_digest" not in gpu.log["launches"]
    assert result.row["status"] == "ok"
    for unknown in ["peak_tflops", "mfu_percent", "sm_clock_mhz", "power_w", "throttle_reasons"]:
        assert result.row[unknown] is None
    result = gpu.measure(*SMALL, "--kernel-module", build / "kernels/kernels.ptx", GPUS="other")
    assert "on the host" not in result.err and gpu.log["launches"]["gs_digest"] > 0
    assert "--kernel-module: nowhere" in gpu.measure("--kernel-module", "nowhere", code=2).err


def test_devices_lists_every_gpu(gpu):
    rows = gpu("devices", "--format", "jsonl", GPUS="a100,mig,unlisted,other").rows
    assert [row["device_id"] for row in rows] == [f"cuda:{i}" for i in range(4)]
    assert [row["peak_source"] for row in rows] == ["datasheet", "derived", "derived", None]
    assert rows[1]["peak_tflops"]["bfloat16"] == pytest.approx(16 * 4096 * 1980e-6)
    assert "there is no cuda:1" in gpu("devices", "--device", "cuda:1", code=4).err
    broken = gpu("devices", "--format", "jsonl", GPUS="t4,t4", FAIL="cuStreamCreate", code=None)
    assert statuses(broken.rows) == ["failed"] * 2


def test_the_driver_is_enough(gemmscope, cuda_libraries, tmp_path):
    gpu = Gpu(gemmscope, link(cuda_libraries, tmp_path / "d [1]", "cuda"))
    row = gpu("devices", "--format", "jsonl").row
    assert "no NVML" in row["details"] and "no CUPTI" in row["details"]
    assert row["timers"] == ["host", "event", "event-naive"]
    assert statuses(row["providers"]) == ["absent"] * 3 + ["ok", "absent"]
    assert "there is no libcublasLt.so in" in gpu.measure(*SMALL, code=4).err
    gpu.measure("--op", "topk-softmax", "--tokens", "2")


@pytest.mark.parametrize("driver,library", [(12020, "12.9"), (13000, "13.1")])
def test_libraries_come_from_a_python_environment(
    gemmscope, cuda_libraries, tmp_path, driver, library
):
    packages = tmp_path / "env/lib/python3.12/site-packages/nvidia"
    link(cuda_libraries, packages / "cublas/lib", "cublasLt", "cublas", major=12)
    link(cuda_libraries, packages / "cuda_cupti/lib", "cupti", major=12)
    link(cuda_libraries, packages / "cu13/lib", "cublasLt", "cublas", "cupti")
    env = {
        "LD_LIBRARY_PATH": link(cuda_libraries, tmp_path / "driver", "cuda", "nvidia-ml"),
        "VIRTUAL_ENV": tmp_path / "env",
        "STANDIN_DRIVER_VERSION": str(driver),
    }
    result = gemmscope.measure(*SMALL, "--provider", "cublas,cublaslt", "--timer", "trace", env=env)
    assert [row["device_id"] for row in result.rows] == ["cuda:0"] * 2
    assert all(f" {library}." in row["versions"]["library"] for row in result.rows)
    assert "on the host" not in result.err


def test_a_broken_driver_is_not_passed_over_for_the_cpu(gemmscope, cuda_libraries):
    env = {"LD_LIBRARY_PATH": cuda_libraries}
    assert gemmscope.measure(*SMALL, env={**env, "STANDIN_GPUS": ""}).row["device_id"] == "cpu"
    broken = {**env, "STANDIN_FAIL": "cuInit"}
    assert "does not start" in gemmscope.measure(*SMALL, env=broken, code=4).err
    gemmscope.measure(*SMALL, "--device", "cpu", env=broken)


def test_options_of_other_devices_are_refused(gpu):
    for args in ["--device cpu", "--device cuda:0 --threads 2", "--shards 2", "--precision high"]:
        assert " is for " in gpu.measure(*SMALL, *args.split(), code=2).err


def test_the_shipped_kernel_source_builds_by_itself(unpacked, tmp_path):
    nvcc = shutil.which("nvcc") or ROOT / "build/cuda/bin/nvcc"
    source = unpacked / "share/gemmscope/src"
    command = [nvcc, "-ptx", f"-I{source}", f"-I{unpacked}/include", "-o", tmp_path / "k.ptx"]
    subprocess.run([*command, source / "backend/cuda/kernels/module.cu"], check=True)
    assert ".entry gs_fill_exact" in (tmp_path / "k.ptx").read_text()


def test_a_build_without_the_toolkit(build, cuda_libraries, tmp_path):
    bare = Program(build / "tests/gemmscope-without-nvcc", tmp_path)
    assert "no CUDA kernels, as nvcc was not found" in bare("devices").out
    result = Gpu(bare, cuda_libraries).measure(*SMALL)
    assert "nvcc was not found" in result.err and result.row["status"] == "ok"
