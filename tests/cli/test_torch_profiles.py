"""Cases from PyTorch's profiles."""

import gzip

import pytest
from conftest import shared_data
from graph_readings import cases, reader, types, unread
from log_readings import describe, omitted
from torch_events import call, kernel, launch, linked, op, torch_trace

read = pytest.fixture(reader)


def test_a_pytorch_profile(read):
    result = read(shared_data("traces") / "gpu_h100_kineto.json.gz")
    sizes = {"512x512": 17, "2048x512": 4, "512x2048": 4, "30522x512": 1}
    assert cases(result) == {f"141x{size} NT": count for size, count in sizes.items()}
    assert {types(row) for row in result.rows} == {("bfloat16",) * 3}
    assert unread(result) == 0 and all(row["bias"] for row in result.rows)
    assert not omitted(result)


def test_nested_pytorch_ops_count_once(read):
    a, b, dense = [24, 56], [56, 80], [[56, 1], [80, 1]]
    events = [
        op("aten::mm", 2, 8, a, b, strides=[[56, 1], [1, 56]]),
        op("aten::matmul", 1, 9, [2, 12, 56], b),
        op("aten::linear", 0, 10, [2, 12, 56], [80, 56], []),
        op("aten::mm", 3, 7, a, b, strides=[[1, 24], [80, 1]], thread=2),
        op("aten::bmm", 10, 20, [2, *a], [2, *b], strides=[[1344, 56, 1], [4480, 80, 1]]),
        *[op("aten::addmm_", at, at + 2, [24, 80], a, b) for at in (11, 15)],
        op("aten::mm", 20, 30, a, b, strides=dense),  # Under autocast.
        op("aten::mm", 21, 29, a, b, strides=dense, kind="c10::Half"),
        op("aten::matmul", 30, 40, [56], [56]),
        op("aten::dot", 31, 39, [56], [56]),
    ]
    result = read(torch_trace(*events))
    layouts = {f"24x80x56 {layout}": 1 for layout in ("NT", "TN", "NN")}
    assert cases(result) == {**layouts, "2 of 24x80x56 NN": 1} and unread(result) == 0
    assert [row["layout"] for row in result.rows if row["dtype"] == "float16"] == ["NN"]


def test_an_engines_own_product_makes_it_incomplete(read):
    a, b = [24, 56], [56, 80]
    hidden = ["_C::cutlass_scaled_mm", "vllm::inplace_fused_experts", "aten::_grouped_mm"]
    others = ["_C::moe_sum", "symm_mem::_barrier", "quantized::linear_prepack", "aten::lgamma"]
    events = [op(name, 10 * i, 10 * i + 9, a, b) for i, name in enumerate(hidden + others)]
    events += [op("vllm::unquantized_gemm", 100, 109, a, b), op("aten::mm", 101, 108, a, b)]
    events.append({**op("aiter::gemm_a8w8", 101, 108, thread=7), "cat": "kernel", "args": {}})
    result = read(torch_trace(*events))
    assert cases(result) == {"24x80x56 NN": 1} and unread(result) == 3
    assert all(f"1 with {name}" in result.err for name in hidden)


def test_what_torch_compile_tried_is_not_counted(read):
    products = [op("aten::mm", at, at + 2, [24, 56], [56, 80]) for at in (2, 6, 20)]
    phases = [("_compile.compile_inner", 0, 10), ("compile_file", 1, 5), ("run_eager", 19, 29)]
    phases = [op(f"{name} (dynamo_timed)", start, end) for name, start, end in phases]
    elsewhere = op("aten::mm", 2, 4, [8, 56], [56, 80], thread=2)
    result = read(torch_trace(*products, elsewhere, *phases))
    assert cases(result) == {"24x80x56 NN": 1, "8x80x56 NN": 1}
    assert "while it compiled" in result.err


def test_the_folder_of_a_pytorch_profile(read, tmp_path):
    trace = torch_trace(op("aten::mm", 0, 9, [24, 56], [56, 80])).encode()
    (tmp_path / "rank0.pt.trace.json.gz").write_bytes(gzip.compress(trace))
    result = read(tmp_path)
    assert cases(result) == {"24x80x56 NN": 1}
    assert result.row["workload"]["name"] == "rank0.pt.trace.json.gz"
    (tmp_path / "rank1.pt.trace.json").write_bytes(trace)
    assert "2 of PyTorch's traces; give one" in read(tmp_path, code=2).err


def test_only_attention_that_is_fused_is_said_to_be_left_out(read):
    product = op("aten::bmm", 1, 8, [2, 24, 56], [2, 56, 80])
    for name, is_fused in ("_native_multi_head_attention", False), ("_flash_attention", True):
        result = read(torch_trace(op(f"aten::{name}", 0, 9), product))
        assert ("fused attention" in result.err) == is_fused


def test_pytorch_fp8(read):
    shapes = [32, 64], [64, 80], [32, 1], [1, 80]
    values = [""] * 6 + ["5", "True"]
    event = op("aten::_scaled_mm", 0, 9, *shapes, strides=[[64, 1], [1, 64]], values=values)
    event["args"]["Input type"][:2] = "c10::Float8_e4m3fn", "c10::Float8_e5m2"
    row = read(torch_trace(event, op("aten::mm", 1, 8, *shapes[:2]))).row
    assert types(row) == ("float8_e4m3fn", "float8_e5m2", "float16") and row["scaling"] == "row"


# The inputs are as PyTorch 2.13 records them.
X, W, C, BIAS = [24, 64], ([64, 80], [1, 64]), [24, 80], [80]
PACKED, EXPERTS = ([80, 64], []), ([3, 64, 80], [5120, 1, 64])
X8, W8, EXPERTS8 = ((*t, "c10::Float8_e4m3fn") for t in ((X, None), W, EXPERTS))
ONE, OFFSETS = ([], [], "float"), ([3], None, "int")
OPS = [
    (call("aten::addmm", BIAS, X, W, "1", "1"), "NT bf16 bias", ""),
    (call("aten::addmm", C, X, W, "0.5", "-2"), "NT bf16 alpha=-2 beta=0.5", ""),
    (call("aten::addmm", C, X, W, "0", "1"), "NT bf16", ""),
    (call("aten::addmm", (C, [0, 1]), X, W, "1", "1"), "NT bf16 bias", ""),
    (call("aten::addmm", [24, 1], X, W, "1", "0"), "NT bf16", "column factor"),
    (call("aten::addmm", C, X, W, "6", "3", "2"), "NT bf16,bf16,f32 alpha=2 beta=3", "bias-type"),
    (call("aten::addmm", BIAS, X, W, "1", "3", (C, [100, 1])), "NT bf16 bias alpha=3 ldc=100", ""),
    (
        call("aten::addmm_", (C, [99, 1]), (X, [96, 1]), W, "1", "1"),
        "NT bf16 beta=1 lda=96 ldc=99",
        "",
    ),
    (call("aten::mm", (X, [1, 32]), ([64, 80], [88, 1])), "TN bf16 lda=32 ldb=88", ""),
    (call("aten::mm", (X, [0, 1]), W), "NT bf16", "overlap"),
    (call("aten::_addmm_activation", BIAS, X, W, "1", "1", "False"), "NT bf16 bias relu", ""),
    (call("aten::_addmm_activation", BIAS, X, W, "1", "1", "True"), "NT bf16 bias gelu", ""),
    (call("aten::linear", X, [80, 64], BIAS), "NT bf16 bias", ""),
    (
        call("aten::_scaled_mm", X8, W8, ONE, ONE, BIAS, "", "15", "False"),
        "NT e4m3,e4m3,bf16 bias",
        "",
    ),
    (
        call("aten::_scaled_mm", X8, W8, ONE, ONE, BIAS, "", "6", "False"),
        "NT e4m3,e4m3,f32 bias",
        "bias-type",
    ),
    (call("aten::_grouped_mm", X, EXPERTS, OFFSETS, "", ""), "NT bf16 groups=3", ""),
    (
        call("aten::_grouped_mm", (X, [1, 24]), [3, 64, 80], OFFSETS, "", ""),
        "NN bf16 groups=3",
        "transposed",
    ),
    (
        call(
            "aten::_scaled_grouped_mm",
            X8,
            EXPERTS8,
            ([24], None, "float"),
            ([3, 80], None, "float"),
            OFFSETS,
            "",
            "",
            "15",
            "False",
        ),
        "NT e4m3,e4m3,bf16 row groups=3",
        "",
    ),
    (
        call("aten::_weight_int8pack_mm", X, ([80, 64], None, "signed char"), [80]),
        "NT bf16,i8,bf16 group_size=64",
        "scale-format",
    ),
    (
        call(
            "aten::_weight_int4pack_mm_for_cpu",
            X,
            ([80, 32], None, "unsigned char"),
            "32",
            [2, 80, 2],
        ),
        "NT bf16,int4,bf16 packed group_size=32",
        "scale-format",
    ),
    (call("aten::mkldnn_linear", (X, []), PACKED, (BIAS, [])), "NT bf16 packed bias", ""),
    (call("mkldnn::_linear_pointwise", X, [80, 64], "", "", "[]", ""), "NT bf16", ""),
    (call("mkldnn::_linear_pointwise", X, C, PACKED, BIAS, ""), "NT bf16 packed bias", "post-op"),
    (
        call("mkl::_mkl_linear", X, ([1459233, 1], []), [80, 64], BIAS, "24"),
        "NT bf16 packed bias",
        "",
    ),
]
OPS = [(event, f"24x80x64 {rest}", left_out) for event, rest, left_out in OPS]
OPS += [
    (call("aten::addmv", [24], X, [64], "2", "1"), "24x1x64 NN bf16 beta=2", ""),
    (
        call("aten::baddbmm", [3, *C], [3, *X], EXPERTS, "0", "0.125"),
        "3*24x80x64 NT bf16 alpha=0.125",
        "",
    ),
    (call("aten::baddbmm", [3, 1, 80], [3, *X], EXPERTS, "1", "1"), "3*24x80x64 NT bf16", "addend"),
    (call("aten::bmm", ([3, *X], [1728, 72, 1]), EXPERTS), "3*24x80x64 NT bf16 lda=72", ""),
    (call("aten::bmm", ([3, *X], [64, 192, 1]), EXPERTS), "3*24x80x64 NT bf16", "items"),
    (call("aten::_grouped_mm", [3, *X], EXPERTS, "", "", ""), "3*24x80x64 NT bf16", ""),
]


@pytest.mark.parametrize("event, case, left_out", OPS, ids=range(len(OPS)))
def test_an_op_replays_what_it_records(read, event, case, left_out):
    result = read(torch_trace(event))
    assert (describe(result.row), omitted(result)) == (case, set(left_out.split()))
    assert ("(see --routing)" in result.err) == ("groups=" in case)


def test_a_cpu_applies_the_erf_form_of_gelu_afterwards(read):
    fused = call("aten::_addmm_activation", BIAS, X, W, "1", "1", "True")
    result = read(torch_trace(fused, op("aten::gelu_", 5, 8, C), op("aten::gelu_", 10, 12, C)))
    assert (describe(result.row), omitted(result)) == ("24x80x64 NT bf16 bias", {"erf"})
    assert read(torch_trace(fused, op("aten::gelu_", 10, 12, C))).row["activation"] == "gelu"


def test_a_grouped_op_that_loops_counts_as_the_gemms_that_ran(read):
    inner = [op("aten::mm", at, at + 1, [m, 64], [64, 80]) for at, m in ((1, 8), (3, 0), (5, 16))]
    result = read(torch_trace(call("aten::_grouped_mm", X, EXPERTS, OFFSETS, "", ""), *inner))
    assert cases(result) == {"8x80x64 NN": 1, "16x80x64 NN": 1}


def test_what_a_pytorch_profile_hides_is_said(read):
    old = [op("aten::linear", 0, 9, [24, 56], [80, 56]), op("aten::mm", 1, 8, [24, 56], [56, 80])]
    steps = [op(f"ProfilerStep#{i}", 10 * i, 10 * i + 9) for i in range(2)]
    result = read(torch_trace(*old, *steps, op("cudaGraphLaunch", 11, 12)))
    assert cases(result) == {"24x80x56 NT": 1} and unread(result) == 1
    assert result.row["workload"]["name"] == "input (2 steps)"
    assert "record_shapes=True" in read(torch_trace({**old[1], "args": {}}), code=2).err


def test_gemm_kernels_give_away_an_unknown_op(read):
    a, b = [24, 56], [56, 80]
    events = [
        linked(op("engine::experts", 0, 100, a), 1),
        linked(op("aten::mm", 40, 60, a, b), 2),  # The router, in the middle of that op.
        linked(op("_C::cutlass_scaled_mm", 110, 120, a, b), 3),
        linked(op("engine::other", 130, 140, a), 4),
        op("_compile.compile_inner (dynamo_timed)", 200, 300),
        *[launch(45, 11), launch(150, 12), launch(250, 13)],
        kernel("nvjet_tst_64x16_TNT", 3, op_id=2),
        kernel("Cijk_Alik_Bljk_BBS", 2, correlation=11),
        kernel("bmm_E2m1_E2m1E2m1_Fp32", 50, op_id=1),
        kernel("fused_moe_kernel", 30, op_id=1),
        kernel("cutlass_3x_gemm_sm90", 10, op_id=3),
        kernel("_w8a8_block_fp8_matmul", 5, correlation=12),
        kernel("sm90_xmma_gemm_bf16", 900, correlation=13),
        kernel("triton_poi_fused_addmm_relu_0", 70, op_id=4),
        kernel("flash_fwd_kernel<Gemm>", 70, op_id=4),
    ]
    result = read(torch_trace(*events))
    assert cases(result) == {"24x80x56 NN": 1} and unread(result) == 4
    assert "2 with engine::experts" in result.err and "engine::other" not in result.err
    assert "engine::experts took 80.00 us, which is 80.0%" in result.err
    assert "_C::cutlass_scaled_mm took 10.00 us" in result.err
    assert "1 with kernels outside any op" in result.err
