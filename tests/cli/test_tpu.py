"""The TPU path, through the plugin that passes OpenXLA's CPU one off as a TPU.

Its marked ops take 1000 us on the first device, and its modules 50 us more.
"""

import json
import shutil
import subprocess

import pytest
from suites import cannot_run_here

CASE = ("--shape", "32x48x64", "--dtype", "bf16")
V6E, V7 = "TPU v6 lite", "TPU7x"


@pytest.fixture
def tpu(gemmscope, traced_plugin):
    def measure(*args, kind=V6E, fault="", env=None, code=0):
        env = {"STANDIN_KIND": kind, "STANDIN_FAULT": fault, **(env or {})}
        return gemmscope.measure("--pjrt-plugin", traced_plugin, *args, env=env, code=code)

    return measure


def test_the_time_is_the_sum_of_the_marked_ops(tpu):
    row = tpu(*CASE, "--cache", "cold").row
    assert (row["timer"], row["timing_mode"], row["trace_basis"]) == ("trace", "trace", "marker")
    assert (row["time_us"], row["module_us"], row["samples_us"]) == (1000, 1050, [1000] * 6)
    assert row["host_us"] > 0
    assert (row["cache"], row["rotated_bytes"]) == (None, 0)


@pytest.mark.parametrize("fault", ["", "names_no_op"])
def test_top_k_is_the_sum_of_all_its_ops(tpu, fault):
    row = tpu("--op", "topk-softmax", "--tokens", 16, "--dtype", "bf16", fault=fault).row
    assert (row["time_us"], row["module_us"], row["trace_basis"]) == (1030, 1050, "kernels")
    assert (row["math"], row["launch_floor_us"]) == ("float32", 2)


def test_the_launch_floor_is_traced_and_leaves_no_dump(tpu, tmp_path):
    assert tpu(*CASE, "--dump", "saved").row["launch_floor_us"] == 2
    saved = {path.name.split(".")[0] for path in (tmp_path / "saved").iterdir()}
    assert saved == {"bfloat16_32x48x64_NN"}
    assert tpu(*CASE, "--shard", "m", "--shards", 2).row["launch_floor_us"] == 4


def test_sampling_by_time_needs_few_captures(gemmscope, tpu):
    row = gemmscope("--pjrt-plugin", "standin.so", *CASE, "--format", "jsonl").row
    assert (row["time_us"], row["stop_reason"]) == (1000, "converged")
    assert 6 <= row["samples"] <= 256


def test_without_the_marker_it_is_the_dot_general(tpu):
    row = tpu(*CASE, fault="drops_the_marker").row
    assert (row["time_us"], row["trace_basis"]) == (900, "dot_general")
    assert "the whole program took 1050 us" in row["warnings"]


def test_operands_are_not_fetched_ahead_of_the_marked_ops(tpu):
    flag = "--xla_max_cross_program_prefetches"
    assert tpu(*CASE).row["settings"]["compile_overrides"] == f"{flag}=0"
    for unless in [{"env": {"LIBTPU_INIT_ARGS": f"{flag}=1"}}, {"fault": "must_prefetch"}]:
        assert "compile_overrides" not in tpu(*CASE, **unless).row["settings"]


def test_the_host_timer_has_no_trace_figures(tpu):
    row = tpu(*CASE, "--no-trace").row
    assert (row["timing_mode"], row["module_us"], row["trace_basis"]) == ("legacy", None, None)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("drops_an_execution", "it saw 5 of 6 launches"),
        ("drops_a_device", "on 0 devices, not 1"),
        ("names_no_op", "neither a marked op nor a dot_general"),
        ("profiler_in_use", "another profiler is running"),
        ("truncates", "under the trace timer"),
    ],
)
def test_a_profile_that_cannot_be_trusted_gives_no_time(tpu, fault, reason):
    row = tpu(*CASE, fault=fault, code=4).row
    assert (row["status"], row["time_us"]) == ("failed", None)
    assert reason in row["reason"] and "--timer host" in row["reason"]


@pytest.mark.parametrize(
    ("kind", "device", "generation", "bf16", "int8", "gbps"),
    [
        ("TPU v4", "Google TPU v4", "v4", 275, 275, 1200),
        ("TPU v5 lite", "Google TPU v5e", "v5e", 197, 393, 819),
        ("TPU v5", "Google TPU v5p", "v5p", 459, 918, 2765),
        (V6E, "Google TPU v6e (Trillium)", "v6e", 918, 1836, 1638),
        (V7, "Google TPU v7 (Ironwood)", "v7", 1153.5, 2307, 3690),
        ("TPU8t", "Google TPU 8t", "8t", 996.1, 996.1, 6400),
        ("TPU v9", "TPU v9", None, None, None, None),
    ],
)
def test_each_generation_has_its_peaks(tpu, kind, device, generation, bf16, int8, gbps):
    rows = tpu("--shape", "8x8x8", "--dtype", "bf16,f32,f16,int8", kind=kind).rows
    assert {(row["device"], row["tpu_gen"], row["peak_gbps"]) for row in rows} == {
        (device, generation, gbps)
    }
    assert [(row["math"], row["peak_tflops"]) for row in rows] == [
        *[("bfloat16", bf16)] * 3,
        ("int8", int8),
    ]


def test_v7_says_that_it_is_half_a_chip_and_that_int8_is_disputed(tpu):
    fp8, int8, fp64 = tpu("--shape", "8x8x8", "--dtype", "fp8,int8,f64", kind=V7).rows
    assert (fp8["math"], fp8["peak_tflops"]) == ("float8_e4m3fn", 2307)
    assert (fp8["peak_source"], fp8["peak_basis"]) == ("datasheet", "1/2 of a chip")
    assert int8["peak_source"] == "datasheet, disputed"
    assert fp64["status"] == "skipped"


@pytest.mark.parametrize(("precision", "passes"), [("default", 1), ("high", 3), ("highest", 6)])
def test_precision_takes_its_share_of_the_peak(tpu, tmp_path, precision, passes):
    args = ("--shape", "8x8x8", "--dtype", "f32,bf16", "--precision", precision, "--dump", ".")
    wide, narrow = tpu(*args).rows
    assert (wide["peak_tflops"], narrow["peak_tflops"]) == (918 / passes, 918)
    assert wide["settings"]["precision"] == precision
    # The stand-in keeps all of a float32, whatever it is asked.
    assert ("products kept 24 bits" in (wide["warnings"] or "")) == (passes < 6)
    assert f"[{precision.upper()}," in (tmp_path / "float32_8x8x8_NN.mlir").read_text()


def test_the_preset_is_recorded_and_v7_without_it_gets_a_hint(tpu):
    assert "--tpu-preset peak" in tpu(*CASE, kind=V7).err
    assert "--tpu-preset peak" not in tpu(*CASE, kind=V6E).err
    mine = "--xla_tpu_scoped_vmem_limit_kib=1024"
    result = tpu(*CASE, "--tpu-preset", "peak", kind=V7, env={"LIBTPU_INIT_ARGS": mine})
    flags = result.row["settings"]["libtpu_init_args"].split()
    assert (flags[0], flags[-1], len(flags)) == (mine, "--xla_tpu_dvfs_p_state=7", 6)
    assert "warning" not in result.err
    slow = {"LIBTPU_INIT_ARGS": "--xla_tpu_dvfs_p_state=0"}
    assert "well below its peak" in tpu(*CASE, "--tpu-preset", "peak", kind=V7, env=slow).err


def test_the_summary_says_which_peak_mfu_is_against(tpu):
    err = tpu("--shape", "8x8x8", "--dtype", "f32,int8", "--precision", "highest", kind=V7).err
    assert "against 192.25 TFLOPS (datasheet; 1/2 of a chip, over 6 passes)" in err
    assert "int8's MFU is against 2307 TFLOPS (datasheet, disputed; 1/2 of a chip)" in err


def test_a_sharded_time_is_the_slowest_devices_whole_module(tpu):
    row = tpu(*CASE, "--device", "pjrt:1", "--shard", "k", "--shards", 3, "--shape", "8x8x9").rows[
        1
    ]
    assert (row["time_us"], row["one_device_us"], row["trace_basis"]) == (1080, 1060, "module")
    assert row["shard_speedup"] == pytest.approx(1060 / 1080)
    assert (row["peak_tflops"], row["peak_gbps"]) == (3 * 918, 3 * 1638)


def test_a_users_program_is_timed_by_its_whole_module(tpu):
    tpu(*CASE, "--dump", "saved")
    ours, theirs = tpu(*CASE, "--provider", "xla,stablehlo:saved").rows
    assert (ours["time_us"], theirs["time_us"], theirs["trace_basis"]) == (1000, 1050, "module")
    assert theirs["speedup"] == 1  # The same program.


def test_the_trace_command_reads_a_dumped_profile(gemmscope, tpu):
    tpu(*CASE, "--dump", "saved")
    profile = "saved/bfloat16_32x48x64_NN.xplane.pb"
    row = gemmscope("trace", profile, "--match", "!!MARKER!!", "--format", "jsonl").row
    assert (row["events"], row["executions"], row["time_us"]) == (12, 6, 1000)


def test_a_case_beyond_the_devices_memory_is_skipped(tpu):
    row = tpu("--shape", "16384x16384x16384", code=4).row
    assert row["reason"] == "needs 3 GiB of memory: 1 GiB is free"


def test_a_plugin_of_another_age(tpu):
    assert "PJRT API 1.81" in tpu(*CASE, fault="major_version", code=4).err
    assert "the plugin has no PJRT_Buffer_" in tpu(*CASE, fault="short_table", code=4).row["reason"]


@pytest.mark.slow
def test_the_old_tools_simple_sweep(tpu, legacy, tmp_path):
    # The stand-in multiplies on the CPU, which takes most of a minute for the cases of 8192.
    sweep = json.loads((legacy / "tpu_simple.json").read_text())
    sweep["cases"][0]["K.N"].remove([8192, 8192])
    (tmp_path / "simple.json").write_text(json.dumps(sweep))
    rows = tpu("simple.json", "--warmup", 0, "--prof-iter", 1, kind=V6E).rows
    assert [(row["status"], row["peak_tflops"]) for row in rows] == [("ok", 918)] * 6
    assert rows[-1]["mfu_percent"] == pytest.approx(2 * 2048 * 4096**2 / 1e9 / 918 * 100)


def test_libtpu_is_loaded_only_beside_a_tpu_or_with_no_network(gemmscope, plugin, offline):
    """The stand-in has libtpu's name. The real one is never put to this test."""
    found = {"TPU_LIBRARY_PATH": str(plugin), "TPU_SKIP_MDS_QUERY": ""}
    for args in [("--device", "tpu:0"), ("--pjrt-plugin", plugin)]:
        refused = gemmscope.measure(*CASE, *args, env=found, prefix=offline[:2], code=4)
        assert "no TPU on the PCI bus" in refused.err
    row = gemmscope.measure(*CASE, env=found, prefix=offline).row
    assert (row["device_id"], row["tpu_gen"]) == ("tpu:0", "v6e")


def test_switching_the_query_off_is_not_enough_with_a_network(gemmscope, plugin, offline):
    if not shutil.which("ip"):
        pytest.skip("needs iproute2")
    network = ("sh", "-c", 'ip link add name v0 type veth && ip link set v0 up && exec "$@"', "sh")
    if subprocess.run([*offline, *network, "true"], capture_output=True).returncode != 0:
        cannot_run_here("no virtual interface can be made")
    args = ("--device", "tpu:0", "--pjrt-plugin", plugin)
    result = gemmscope.measure(*CASE, *args, prefix=(*offline, *network), code=None)
    assert result.code == 4 and "no TPU on the PCI bus" in result.err
