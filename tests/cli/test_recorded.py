"""Recorded times: what the readers keep of a profile's or a log's, and when they let go of them."""

import gzip
import json
import random
import statistics

import pytest
from conftest import ROOT, shared_data
from log_lines import HEADER, ROW, dnn, lt
from log_readings import describe
from profiles import Event, chrome, xspace
from pytest import approx
from torch_events import call, kernel, launch, linked, op, torch_trace

REAL = ROOT / "tests/fixtures/profiles/tiny-gpt2.json.gz"
A, B = [24, 56], [56, 80]


@pytest.fixture
def read(gemmscope, tmp_path):
    def run(content, *args, **options):
        if isinstance(content, str | bytes):
            data = content.encode() if isinstance(content, str) else content
            (content := tmp_path / "input").write_bytes(data)
        return gemmscope("shapes", content, "--format", "jsonl", *args, **options)

    return run


@pytest.fixture
def recording(read, tmp_path):
    """What a saved config says of the profile as a whole."""

    def run(content, *args):
        read(content, "--output", "saved.json", "--overwrite", *args)
        return json.loads((tmp_path / "saved.json").read_text())["recording"]

    return run


def times(row):
    return row["count"], row["recorded_us"], row["recorded_total_us"]


def longest(ops):
    return {one["name"]: one["total_us"] for one in ops["longest"]}


def annotation(name, start, end):
    return {**op(name, start, end), "cat": "user_annotation", "args": {}}


def test_a_real_profile_adds_up_to_the_profilers_own_table(read, recording):
    table = json.loads(gzip.decompress(REAL.read_bytes()))["profiler_table"]
    products = ("aten::mm", "aten::addmm", "quantized::linear", "onednn::qlinear")
    expected = sum(us for name, us in table["cpu_time_total"].items() if name.startswith(products))
    assert sum(row["recorded_total_us"] for row in read(REAL).rows) == approx(expected, rel=1e-4)
    whole = recording(REAL)
    all_ops = whole["cases_us"] + whole["other_ops"]["total_us"]
    assert all_ops == approx(table["self_cpu_time_total"], rel=1e-4)
    assert all_ops + whole["idle_us"] == approx(whole["elapsed_us"], rel=1e-4)


def test_annotations_part_prefill_from_decode(read):
    assert '"prefill", "decode", "quantized"' in read(REAL).err
    assert {(row["m"], row["count"]) for row in read(REAL, "--step", "prefill").rows} == {(8, 1)}
    rows = read(REAL, "--step", "dec*").rows
    assert {(row["m"], row["count"]) for row in rows} == {(1, 3)} and len(rows) == 5
    assert rows[0]["workload"]["name"] == "tiny-gpt2.json.gz, dec* (3 times)"
    assert 'it has "prefill", "decode"' in read(REAL, "--step", "train", code=2).err
    assert "--step is for a profile" in read(dnn(), "--step", "1", code=2).err


def test_quantized_linears_as_pytorch_records_them(read):
    rows = read(REAL, "--step", "quantized").rows
    assert [(row["n"], row["dtype"], row["b_dtype"], row["act_quant"]) for row in rows] == [
        (80, "float32", "int8", "int8"),
        (96, "float32", "float16", None),
        (112, "int8", "int8", None),
        (48, "int8", "int8", None),
    ]
    assert {(row["m"], row["k"], row["packed"]) for row in rows} == {(24, 64, True)}
    without_result = call("quantized::linear_dynamic", [24, 64], "", "True")
    assert "N is not recorded" in read(torch_trace(without_result), code=2).err
    four_bits = call("aten::_dyn_quant_matmul_4bit", [24, 64], [9999], "32", "64", "80")
    row = read(torch_trace(four_bits)).row
    assert (row["n"], row["b_dtype"], row["group_size"]) == (80, "int4", 32)


def test_a_case_has_the_median_and_the_sum_of_its_calls(read):
    calls = [op("aten::mm", 100 * i, 100 * i + us, A, B) for i, us in enumerate([90, 2, 4, 3])]
    row = read(torch_trace(*calls)).row
    assert times(row) == (4, 3.5, 99) and row["recorded_device"] == "a CPU"
    as_text = [{**one, "ts": str(one["ts"]), "dur": str(one["dur"])} for one in calls]
    assert times(read(torch_trace(*as_text)).row) == (4, 3.5, 99)


def test_a_gpus_times_are_those_of_its_kernels(read, recording):
    events = [
        *[annotation(f"ProfilerStep#{4 + i}", 100 * i, 100 * i + 99) for i in range(2)],
        linked(op("aten::mm", 10, 50, A, B), 1),
        linked(op("aten::mm", 110, 150, A, B), 2),
        linked(op("aten::relu", 160, 170, A), 3),
        launch(20, 11),
        # The GPU runs behind the host, so both steps' kernels come after the second step.
        kernel("nvjet_tst_64x16", 5, at=300, correlation=11, device=1),
        kernel("splitKreduce_kernel", 2, at=310, op_id=1, device=1),
        kernel("nvjet_tst_64x16", 4, at=320, op_id=2, device=1),
        kernel("elementwise", 6, at=324, op_id=3, device=1),
    ]
    gpus = [{"id": 0, "name": "Tesla T4"}, {"id": 1, "name": "NVIDIA L4"}]
    trace = torch_trace(*events, deviceProperties=gpus)
    row = read(trace).row
    assert times(row) == (2, 5.5, 11) and row["recorded_device"] == "NVIDIA L4"
    whole = recording(trace)
    assert (whole["elapsed_us"], whole["idle_us"], whole["libraries"]) == (30, 13, ["cublaslt"])
    assert longest(whole["other_ops"]) == {"aten::relu": 6}
    assert times(read(trace, "--step", "4").row) == (1, 7, 7)
    assert recording(trace, "--step", "5")["elapsed_us"] == 10


def test_a_launch_is_never_taken_for_a_gemms_time(read):
    product, gpus = linked(op("aten::mm", 0, 9, A, B), 1), [{"id": 0, "name": "NVIDIA L4"}]
    result = read(torch_trace(product, deviceProperties=gpus))
    assert times(result.row) == (1, None, None) and "ProfilerActivity.CUDA" in result.err
    on_cpu = torch_trace(product, op("aten::resolve_conj", 1, 2), deviceProperties=gpus)
    assert times(read(on_cpu).row) == (1, 9, 9)
    unfinished = torch_trace(product, op("aten::mm", 10, 19, A, B), kernel("gemm", 3, op_id=1))
    assert [times(row) for row in read(unfinished).rows] == [(1, 3, 3), (1, None, None)]


def test_a_kernels_name_shows_tfloat32(read):
    product = linked(op("aten::mm", 0, 9, A, B), 1)
    for name, dtype in ("sm90_xmma_gemm_f32f32_tf32f32", "tfloat32"), ("ampere_sgemm", "float32"):
        row = read(torch_trace(product, kernel(name, 3, op_id=1))).row
        assert (row["dtype"], row["out_dtype"]) == (dtype, "float32")


def experts(*options, name="vllm::inplace_fused_experts", kind="c10::BFloat16", packing=1):
    """16 tokens of 256, each sent to 2 of 8 experts of width 128."""
    weights = [([8, 256, k // packing], None, kind) for k in (256, 128)]
    routes = ([16, 2], None, "float"), ([16, 2], None, "int")
    return linked(call(name, [16, 256], *weights, *routes, *options), 1)


def pair(first, second, kind="float"):
    return (first, None, kind), (second, None, kind)


FP8 = {"kind": "c10::Float8_e4m3fn"}
BYTES = {"kind": "unsigned char", "packing": 2}
BIASES = pair([8, 256], [8, 256], "c10::BFloat16")


@pytest.mark.parametrize(
    "event, expected",
    [
        (experts("", "False"), ("bfloat16", "bfloat16", None, False)),
        (
            experts(*BIASES, name="sglang::outplace_fused_experts"),
            ("bfloat16", "bfloat16", None, True),
        ),
        (experts("", *pair([8], [8]), **FP8), (*["float8_e4m3fn"] * 2, "tensor", False)),
        (
            experts("", *pair([8, 256], [8, 256]), *BIASES, **FP8),
            (*["float8_e4m3fn"] * 2, "row", True),
        ),
        (
            experts("", *pair([8, 2, 2], [8, 2, 1]), **FP8),
            (*["float8_e4m3fn"] * 2, "block128", False),
        ),
        (experts("", *pair([8, 256, 4], [8, 256, 2]), **BYTES), ("bfloat16", "int4", None, False)),
        (
            experts("", *pair([8, 256, 8], [8, 256, 4], "unsigned char"), **BYTES),
            ("bfloat16", "mxfp4", None, False),
        ),
    ],
    ids=range(7),
)
def test_fused_experts_become_two_grouped_cases(read, event, expected):
    names = ["moe_align_block_size", "fused_moe_kernel", "act_and_mul", "fused_moe_kernel"]
    kernels = [kernel(name, 10 + i, at=100 * i, op_id=1) for i, name in enumerate(names)]
    up, down = read(torch_trace(event, *reversed(kernels))).rows
    for row, k, us, label in (up, 256, 11, "expert_gate_up"), (down, 128, 13, "expert_down"):
        assert (row["m"], row["n"], row["k"], row["layout"]) == (32, 256, k, "NT")
        assert (row["groups"], row["experts_per_token"], row["label"]) == (8, 2, label)
        assert (row["dtype"], row["b_dtype"], row["scaling"], row["bias"]) == expected
        assert row["recorded_us"] == us and "unread" not in row["workload"]


def test_experts_that_cannot_be_sized_or_timed_apart_are_listed(read, recording):
    router = [linked(op("aten::mm", 20, 29, A, B), 2), kernel("gemm", 5, op_id=2)]
    one_kernel = kernel("fused_moe_kernel", 95, op_id=1)
    for event in experts("", ([64], None, "int")), experts(kind="signed char"):
        result = read(torch_trace(event, one_kernel, *router))
        assert result.row["workload"]["unread"] == 1
        assert "inplace_fused_experts took 95.00 us, which is 95.0%" in result.err
    trace = torch_trace(experts(), one_kernel, *router)
    assert [row["recorded_us"] for row in read(trace).rows] == [None, None, 5]
    assert longest(recording(trace)["other_gemms"]) == {"vllm::inplace_fused_experts": 95}


def dot(start, duration, m=24):
    text = (
        f"%dot.{m} = bf16[{m},80] dot(bf16[{m},56] %a, bf16[56,80] %b), "
        "lhs_contracting_dims={1}, rhs_contracting_dims={0}"
    )
    return Event(f"dot.{m}", start, duration, {"long_name": text})


TPU = {
    "/device:TPU:0": {
        "XLA Modules": [Event("jit_prefill(1)", 0, 40), Event("jit_decode(2)", 50, 50)],
        "XLA Ops": [
            dot(0, 40),
            Event("while.1", 50, 50),
            *[dot(start, us, m=1) for start, us in ((50, 4), (60, 5), (70, 9))],
            Event("fusion.7", 80, 20, {"hlo_category": "loop fusion"}),
        ],
    }
}


def test_an_xla_profile(read, recording):
    profile = xspace(TPU, "TPU v6 Lite")
    result = read(profile)
    assert [times(row) for row in result.rows] == [(1, 40, 40), (3, 5, 18)]
    assert "v6e" in result.rows[0]["recorded_device"]
    assert "jit_prefill, jit_decode" in result.err
    whole = recording(profile)
    assert longest(whole["other_ops"]) == {"loop fusion": 20} and whole["idle_us"] == 10
    assert times(read(chrome(TPU), "--step", "jit_decode").row) == (3, 5, 18)
    assert "are jit_prefill, jit_decode" in read(profile, "--step", "train", code=2).err


def test_public_profiles_give_the_medians_that_another_reader_found(read):
    folder = shared_data("traces")
    for name, n, median in [
        ("tpu_v7_bf16_matmul.trace.json.gz", 27648, 346.4609845),
        ("gpu_mi300_jax_gemm.xplane.pb", 8192, 587.481),
        ("cpu_jax_marker.xplane.pb", 512, 1333.5735),
    ]:
        (row,) = [row for row in read(folder / name).rows if row["n"] == n]
        assert row["recorded_us"] == approx(median, rel=1e-9)


def mkl(time):
    return f"MKL_VERBOSE SGEMM(T,N,80,24,56,0x1,0x2,56,0x3,56,0x4,0x5,80) {time} CNR:OFF Dyn:1\n"


TUNED = "GemmTunableOp_BFloat16_TN,tn_80_24_56_ld_56_56_80,Gemm_Rocblas_-62,0.0125\n"
RERUNS = f"[0]:{HEADER}\n{ROW}\n[1]:{HEADER}\n{ROW.replace('7.5', '6.5')}\n"


@pytest.mark.parametrize(
    "log, expected",
    [
        (mkl("1.50s") + mkl("6.15ms") + mkl("12.57us") + mkl("430ns") + mkl("1.00us"), None),
        (f"      3 {mkl('2.00us')}      2 {mkl('9.00us')}", (5, 2, 24)),
        (f"{dnn()}\n{dnn()}\n", (2, 250, 500)),
        (f"0: {mkl('2.00us')}0: {mkl('4.00us')}1: {mkl('50.00us')}", (2, 3, 6)),
        (TUNED, (1, 12.5, 12.5)),
        (TUNED.replace(",", ";").replace(".", ","), (1, 12.5, 12.5)),
        (TUNED.replace("0.0125", "0"), (1, None, None)),
        (RERUNS, (1, 6.5, 6.5)),
        (f"{lt()}\n", (1, None, None)),
        (mkl("2.00us") + mkl(""), (2, None, None)),
    ],
    ids=range(10),
)
def test_a_logs_times(read, log, expected):
    assert times(read(log).row) == (expected or (5, 12.57, approx(1506164)))


def test_a_long_log_keeps_an_exact_sum_and_a_close_median(read):
    draw = random.Random(1)
    calls = [round(draw.lognormvariate(5, 1) + i / 500, 2) for i in range(50_000)]
    count, median, total = times(read("".join(mkl(f"{us}us") for us in calls)).row)
    assert (count, total) == (len(calls), approx(sum(calls), rel=1e-9))
    middle = statistics.quantiles(calls, n=200)
    assert middle[98] <= median <= middle[100]


def test_a_saved_config_keeps_the_times_until_a_flag_changes_the_cases(read, tmp_path):
    saved = tmp_path / "saved.json"
    assert read(REAL, "--output", saved).rows == read(saved).rows
    for source in REAL, saved:
        result = read(source, "--dtype", "bf16")
        assert {times(row)[1:] for row in result.rows} == {(None, None)}
        assert "--dtype changes the cases, so their recorded times are left out" in result.err
    grouped = torch_trace(call("aten::_grouped_mm", [24, 64], [3, 64, 80], [3], "", ""))
    row = read(grouped, "--routing", "even").row
    assert "groups=3" in describe(row) and row["recorded_us"] == 9


@pytest.mark.parametrize(
    "case, whole, message",
    [
        ({"recorded_us": -1}, {}, "a time in microseconds"),
        ({}, {"elapsed_us": "long"}, "a time in microseconds"),
        ({}, {"libraries": ["blas"]}, "mkl, openblas"),
        ({}, {"kind": "FPGA"}, "CPU, GPU or TPU"),
    ],
)
def test_a_bad_recording_in_a_config_is_refused(gemmscope, config, case, whole, message):
    name = config({"M.N.K": [8, 8, 8], **case}, recording=whole)
    assert message in gemmscope("shapes", name, code=2).err
