"""Cases from ONNX, StableHLO, HLO and profiles. The graphs come from the real tools."""

import functools
import gzip
import json
import math
import os
from collections import Counter

import numpy as np
import onnx
import pytest
from conftest import shared_data
from onnx import TensorProto, helper, numpy_helper
from onnx.helper import make_node as node
from onnx.reference import ReferenceEvaluator

os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["TPU_SKIP_MDS_QUERY"] = "1"

import jax  # noqa: E402
import jax.numpy as jnp  # noqa: E402
from jax import lax  # noqa: E402


@pytest.fixture
def read(gemmscope, tmp_path):
    """Runs `shapes` on a path, or on a file with this content and a name that says nothing."""

    def run(content, *args, **options):
        if isinstance(content, onnx.ModelProto):
            content = content.SerializeToString()
        if isinstance(content, str | bytes):
            data = content.encode() if isinstance(content, str) else content
            (content := tmp_path / "input").write_bytes(data)
        return gemmscope("shapes", content, "--format", "jsonl", *args, **options)

    return run


def cases(result):
    """{"MxNxK layout", with the batch ahead if there is one: count}"""
    found = Counter()
    for row in result.rows:
        batch = f"{row['batch']} of " if row["batch"] > 1 else ""
        found[f"{batch}{row['m']}x{row['n']}x{row['k']} {row['layout']}"] += row["count"]
    return found


def types(row):
    return row["dtype"], row["b_dtype"], row["out_dtype"]


def unread(result):
    return result.rows[0]["workload"].get("unread", 0)


# ONNX


def tensor(name, shape=None, kind=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, kind, shape)


def graph(nodes, inputs=(), outputs=(), declared=(), **constants):
    """A tuple is the shape of a float32 weight, and anything else is a constant."""
    values = {
        name: np.zeros(value, np.float32) if isinstance(value, tuple) else np.array(value)
        for name, value in constants.items()
    }
    weights = [numpy_helper.from_array(value, name) for name, value in values.items()]
    outputs = [tensor(name) for name in outputs]
    return helper.make_graph(nodes, "g", inputs, outputs, weights, value_info=declared)


def model(*args, functions=(), **constants):
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("mine", 1)]
    return helper.make_model(graph(*args, **constants), opset_imports=opsets, functions=functions)


def attention():
    """As PyTorch exports it: shapes are computed in the graph, and none is declared."""
    nodes = [
        node("Gather", ["table", "ids"], ["x"]),
        node("MatMul", ["x", "w"], ["q"], name="/model/layers.0/q_proj/MatMul"),
        node("Shape", ["q"], ["shape"]),
        node("Slice", ["shape", "zero", "two"], ["leading"]),
        node("Concat", ["leading", "heads"], ["target"], axis=0),
        node("Reshape", ["q", "target"], ["split"]),
        node("Transpose", ["split"], ["queries"], perm=[0, 2, 1, 3]),
        node("Transpose", ["queries"], ["keys"], perm=[0, 1, 3, 2]),
        node("MatMul", ["queries", "keys"], ["scores"]),
        node("Softmax", ["scores"], ["weights"]),
        node("MatMul", ["weights", "queries"], ["y"]),
    ]
    ids = tensor("ids", ["batch", "seq"], TensorProto.INT64)
    constants = {"zero": [0], "two": [2], "heads": [5, -1]}
    return model(nodes, [ids], ["y"], table=(9, 56), w=(56, 80), **constants)


DIMS = ("--dim", "batch=2", "--dim", "seq=12")
ATTENTION = {"24x80x56 NN": 1, "10 of 12x12x16 NT": 1, "10 of 12x16x12 NN": 1}


def test_onnx_shapes_follow_from_the_inputs(read):
    result = read(attention(), *DIMS)
    assert cases(result) == ATTENTION and unread(result) == 0
    (projection,) = [row for row in result.rows if row["label"] == "q_proj"]
    assert (projection["n"], types(projection)) == (80, ("float32",) * 3)


@pytest.mark.parametrize(
    "modules, label",
    [
        (["", "m", "m.layers.0", "m.layers.0.q_proj"], "q_proj"),
        (["", "m" * 300, "m" * 300 + ".experts.12"], "experts"),
        ([""], None),
    ],
)
def test_onnx_labels_come_from_the_modules_that_pytorch_lists(read, modules, label):
    product = node("MatMul", ["x", "w"], ["y"], name="node_linear_1")
    product.metadata_props.add(key="pkg.torch.onnx.name_scopes", value=str([*modules, "linear_1"]))
    assert read(model([product], x=(24, 56), w=(56, 80))).row.get("label") == label


def test_onnx_prefill_has_an_empty_past(read):
    nodes = [
        node("Concat", ["past", "new"], ["all"], axis=0),
        node("MatMul", ["all", "w"], ["y"]),
        node("MatMul", ["past", "w"], ["nothing"]),
    ]
    inputs = [tensor("past", ["before", 56]), tensor("new", [12, 56])]
    result = read(model(nodes, inputs, ["y", "nothing"], w=(56, 80)), "--dim", "before=0")
    assert cases(result) == {"12x80x56 NN": 1} and unread(result) == 0


def test_onnx_needs_no_weights(read, tmp_path):
    path = tmp_path / "model.onnx"
    onnx.save(attention(), path, save_as_external_data=True, location="weights")
    (tmp_path / "weights").unlink()
    assert cases(read(path, *DIMS)) == ATTENTION
    assert cases(read(gzip.compress(path.read_bytes()), *DIMS)) == ATTENTION


@pytest.mark.parametrize(
    "args, message",
    [
        ((), "give --dim batch=N --dim seq=N"),
        (DIMS[:2], "give --dim seq=N"),
        ((*DIMS, "--dim", "sq=3"), 'no size called "sq"; its inputs have batch, seq'),
    ],
)
def test_onnx_open_sizes_are_never_guessed(read, args, message):
    assert message in read(attention(), *args, code=2).err


def test_onnx_size_without_a_name_and_one_that_the_export_fixed(read):
    nodes = [node("Reshape", ["x", "fixed"], ["a"]), node("MatMul", ["a", "w"], ["y"])]
    fixed = model(nodes, [tensor("x", [None, 56])], w=(56, 80), fixed=[24, 56])
    assert cases(read(fixed, "--dim", "x:0=24")) == {"24x80x56 NN": 1}
    assert "a Reshape do not fit together" in read(fixed, "--dim", "x:0=48", code=2).err


@pytest.mark.parametrize(
    "op, a, b, attributes, expected",
    [
        ("Gemm", (24, 56), (80, 56), {"transB": 1}, "24x80x56 NT"),
        ("Gemm", (56, 24), (56, 80), {"transA": 1}, "24x80x56 TN"),
        ("MatMul", (56,), (56, 80), {}, "1x80x56 NN"),
        ("MatMul", (2, 12, 56), (56,), {}, "24x1x56 NN"),
        ("MatMul", (2, 1, 24, 56), (3, 56, 80), {}, "6 of 24x80x56 NN"),
        ("Einsum", (6, 24, 56), (6, 80, 56), {"equation": "bqd,bkd->bqk"}, "6 of 24x80x56 NT"),
    ],
)
def test_onnx_products(read, op, a, b, attributes, expected):
    assert cases(read(model([node(op, ["a", "b"], ["y"], **attributes)], a=a, b=b))) == {
        expected: 1
    }


def test_onnx_integer_product(read):
    nodes = [
        node("DynamicQuantizeLinear", ["x"], ["a", "scale", "zero"]),
        node("MatMulInteger", ["a", "w", "zero"], ["y"]),
    ]
    result = read(model(nodes, x=(24, 56), w=np.zeros((56, 80), np.int8)))
    assert types(result.row) == ("uint8", "int8", "int32")
    assert "zero points are left out" in result.err


@pytest.mark.parametrize(
    "op, others, attributes",
    [
        ("Slice", [[-2, 1], [-99, 99], [2, -1], [-2, 3]], {}),
        ("Split", [], {"axis": 2, "num_outputs": 2}),
        ("Reshape", [[0, -1, 11]], {}),
        ("Flatten", [], {"axis": -1}),
        ("Unsqueeze", [[-1, 0]], {}),
        ("Transpose", [], {}),
        ("Gather", [[[0, 1, 0]] * 4], {"axis": 1}),
        ("GatherND", [[[0, 1]] * 5], {}),
        ("Expand", [[5, 1, 1, 1, 1]], {}),
        ("Tile", [[1, 2, 3, 1]], {}),
        ("Pad", [[0, 0, 1, 2, 0, 0, 3, 4]], {}),
        ("ReduceMean", [[1, -1]], {"keepdims": 0}),
        ("GlobalAveragePool", [], {}),
        ("Conv", [(5, 3, 3, 2)], {"strides": [2, 3], "pads": [1, 0, 1, 2], "dilations": [2, 1]}),
        ("MaxPool", [], {"kernel_shape": [2, 2], "strides": [2, 2], "ceil_mode": 1}),
    ],
)
def test_onnx_inference_agrees_with_running_the_op(read, op, others, attributes):
    constants = {"x": (2, 3, 7, 11), **{f"in{i}": value for i, value in enumerate(others)}}
    outputs = ["first", "y"] if op == "Split" else ["y"]
    nodes = [node(op, list(constants), outputs, **attributes)]
    (y,) = ReferenceEvaluator(model(nodes, [], ["y"], **constants)).run(None, {})
    # A product for each place at which the shape can be cut shows all of its sizes.
    expected = Counter()
    for axis in range(y.ndim):
        m, k = math.prod(y.shape[:axis]), math.prod(y.shape[axis:])
        nodes.append(node("Flatten", ["y"], [f"a{axis}"], axis=axis))
        nodes.append(node("Gemm", [f"a{axis}"] * 2, [f"c{axis}"], transB=1))
        expected[f"{m}x{m}x{k} NT"] += 1
    assert cases(read(model(nodes, **constants))) == expected


@pytest.mark.parametrize(
    "declared, is_used", [(None, False), (["batch", 80], True), ([1, 80], False)]
)
def test_onnx_past_an_unknown_op_only_current_declarations_count(read, declared, is_used):
    nodes = [
        node("MatMul", ["x", "w"], ["h"]),
        node("Mystery", ["h"], ["a"], domain="mine"),
        node("MatMul", ["a", "v"], ["y"], name="second"),
    ]
    inputs, infos = [tensor("x", ["batch", 56])], [tensor("a", declared)]
    result = read(model(nodes, inputs, [], infos, w=(56, 80), v=(80, 8)), "--dim", "batch=24")
    assert cases(result) == {"24x80x56 NN": 1, **({"24x8x80 NN": 1} if is_used else {})}
    assert unread(result) == (not is_used)
    assert ("unknown after Mystery" in result.err and '"second"' in result.err) == (not is_used)


def test_onnx_functions_loops_and_branches(read):
    product = node("Gemm", ["a", "b"], ["c"])
    flip = helper.make_attribute_ref("transB", onnx.AttributeProto.INT)
    flip.ref_attr_name = "flip"
    product.attribute.append(flip)
    layer = helper.make_function("mine", "Layer", ["a", "b"], ["c"], [product], [], ["flip"])
    steps = [
        node("Layer", ["h", "w"], ["wide"], domain="mine", flip=0),
        node("Layer", ["wide", "w"], ["next"], domain="mine", flip=1),
    ]
    arguments = [tensor("i"), tensor("go"), tensor("h")]
    body = graph(steps, arguments, ["go", "next"])
    growing = graph(
        [*steps, node("Concat", ["h", "h"], ["more"], axis=0)], arguments, ["go", "more"]
    )
    branches = {
        "then_branch": graph([node("MatMul", ["y", "v"], ["z"])], [], ["z"]),
        "else_branch": graph([node("MatMul", ["y", "w"], ["z"])], [], ["z"]),
    }
    nodes = [
        node("Loop", ["five", "yes", "x"], ["y"], body=body),
        node("Loop", ["five", "", "x"], ["unlike"], body=growing),
        node("If", ["yes"], ["known"], **branches),
        node("If", ["flag"], ["unknown"], **branches),
    ]
    constants = {"x": (24, 56), "w": (56, 80), "v": (56, 8), "five": 5, "yes": True}
    flag = tensor("flag", [], TensorProto.BOOL)
    result = read(model(nodes, [flag], functions=[layer], **constants))
    assert cases(result) == {"24x80x56 NN": 5, "24x56x80 NT": 5, "24x8x56 NN": 1}
    assert "2 with a loop" in result.err and "2 with a branch" in result.err


def test_onnx_that_is_cut_short_or_has_no_gemm(read):
    assert "cut short" in read(attention().SerializeToString()[:-200], *DIMS, code=2).err
    assert "looked for MatMul" in read(model([node("Relu", ["x"], ["y"])], x=(2,)), code=2).err


# StableHLO and HLO


def array(*shape, dtype=jnp.bfloat16):
    return jax.ShapeDtypeStruct(shape, dtype)


@jax.jit
def mlp(x, w, v):
    with jax.named_scope("up"):
        hidden = jnp.tanh(x @ w)
    return hidden @ v


def network(x, w, v, q, k, y, head):
    x, _ = lax.scan(lambda c, _: (mlp(mlp(c, w, v), w, v), None), x, length=5)
    x = lax.fori_loop(0, 3, lambda _, c: lax.fori_loop(2, 9, lambda _, d: mlp(d, w, v), c), x)
    return x, jnp.einsum("bhqd,bhkd->bhqk", q, k), y @ head.T, jnp.einsum("i,j->ij", w[0], v[0])


ARGUMENTS = [(24, 56), (56, 80), (80, 56), (2, 3, 12, 8), (2, 3, 20, 8), (4, 10, 56), (72, 56)]
NETWORK = {"24x80x56 NN": 31, "24x56x80 NN": 31, "6 of 12x20x8 NT": 1, "40x72x56 NT": 1}

FORMS = {
    "stablehlo": lambda lowered: lowered.as_text(),
    "locations": lambda lowered: lowered.as_text(debug_info=True),
    "generic": lambda lowered: lowered.compiler_ir().operation.get_asm(print_generic_op_form=True),
    "hlo": lambda lowered: lowered.as_text("hlo"),
    "compiled": lambda lowered: lowered.compile().as_text(),
}
UNCOMPILED = pytest.mark.parametrize("form", ["stablehlo", "generic", "hlo"])


def export(form, function, *arguments):
    return FORMS[form](jax.jit(function).lower(*arguments))


@functools.cache
def network_text(form):
    return export(form, network, *[array(*shape) for shape in ARGUMENTS])


@pytest.mark.parametrize("form", FORMS)
def test_jax_gives_the_shapes_that_went_in(read, form):
    result = read(network_text(form))
    assert cases(result) == NETWORK and unread(result) == 0
    if form == "compiled":
        assert [row["n"] for row in result.rows if row["label"] == "up"] == [80]
    else:
        assert {types(row) for row in result.rows} == {("bfloat16",) * 3}


@pytest.mark.parametrize("form", ["stablehlo", "hlo"])
def test_text_as_it_is_saved(read, form):
    text = network_text(form)
    assert cases(read("\ufeff" + text.replace("\n", "\r\n"))) == NETWORK
    assert cases(read(gzip.compress(text.encode()))) == NETWORK
    assert "UTF-16" in read(text.encode("utf-16"), "--from", form, code=2).err
    assert "cut short" in read(text[: text.index("\n", len(text) // 2)].rstrip("}"), code=2).err
    assert "one at a time" in read(text + text, code=2).err


@UNCOMPILED
def test_types_and_algorithms(read, form):
    def products(a, b):
        narrow = a.astype(jnp.int8), b.astype(jnp.int8)
        return (
            jnp.dot(*narrow, preferred_element_type=jnp.int32),
            jnp.dot(a, b, precision=lax.DotAlgorithmPreset.F64_F64_F64),
            jnp.dot(a.astype(jnp.complex64), b.astype(jnp.complex64)),
        )

    result = read(export(form, products, array(24, 56, dtype="f"), array(56, 80, dtype="f")))
    assert sorted(row["dtype"] for row in result.rows) == ["float64", "int8"]
    assert ("int8", "int8", "int32") in map(types, result.rows)
    assert "1 with the type c" in result.err


@UNCOMPILED
def test_what_cannot_be_counted_makes_it_incomplete(read, form):
    def uncertain(x, w, v):
        x = lax.while_loop(lambda c: c.sum() < 9, lambda c: c @ w @ v, x)
        return lax.cond(x.sum() > 0, lambda: x @ x.T, lambda: x[:, :24])

    result = read(export(form, uncertain, array(24, 56), array(56, 80), array(80, 56)))
    assert cases(result) == {"24x80x56 NN": 1, "24x56x80 NN": 1} and unread(result) == 3
    assert "2 with a loop of unknown length" in result.err and "1 with a branch" in result.err


def test_dynamic_sizes_and_bytecode_are_refused(read):
    (rows,) = jax.export.symbolic_shape("rows")
    exported = jax.export.export(jax.jit(jnp.dot))(array(rows, 56), array(56, 80))
    assert "dynamic sizes" in read(exported.mlir_module(), code=2).err
    assert "bytecode" in read(exported.mlir_module_serialized, code=2).err


ACCELERATOR_HLO = """HloModule m, is_scheduled=true

ENTRY %main (a: bf16[6,24,56]) -> f32[6,24,80] {
  %a = bf16[6,24,56]{2,1,0:T(8,128)(2,1)} parameter(0)
  %b = bf16[6,80,56]{2,1,0:T(8,128)(2,1)} parameter(1)
  %w = bf16[3,56,80]{2,1,0} parameter(2)
  %x = bf16[24,56]{0,1} parameter(3)
  %v = bf16[56,80]{1,0} parameter(4)
  %batched = f32[6,24,80]{2,1,0} convolution(%a, %b), WINDOW, dim_labels=0bf_0oi->0bf
  %real = f32[4,24,80]{2,1,0} convolution(%a, %w), window={size=3}, dim_labels=0bf_0io->0bf
  %kernel = bf16[24,80]{1,0} custom-call(%x, %v), custom_call_target="tpu_custom_call"
  ROOT %gemm = (bf16[24,80]{1,0}, s8[4096]{0}) custom-call(%x, %v), TARGET, backend_config=CONFIG
}
"""


def test_hlo_compiled_for_accelerators(read):
    axes = {"lhs_contracting_dimensions": ["1"], "rhs_contracting_dimensions": ["0"]}
    config = {"gemm_backend_config": {"beta": 0, "dot_dimension_numbers": axes, "epilogue": "BIAS"}}
    text = ACCELERATOR_HLO.replace("WINDOW", "window={size=6 stride=5 lhs_dilate=6}")
    text = text.replace("TARGET", 'custom_call_target="__cublas$lt$matmul"')
    result = read(text.replace("CONFIG", json.dumps(config)))
    assert cases(result) == {"6 of 24x80x56 NT": 1, "24x80x56 TN": 1}
    for words in "1 with convolution", "1 with custom kernels", "bias, is left out of 1":
        assert words in result.err


# XLA's profiles


def test_a_live_profile_of_jax(read, tmp_path):
    arguments = [np.ones(shape, np.float32) for shape in ARGUMENTS]
    compiled = jax.jit(network).lower(*arguments).compile()
    options = jax.profiler.ProfileOptions()
    options.python_tracer_level = 0
    with jax.profiler.trace(tmp_path / "profile", profiler_options=options):
        for _ in range(2):
            jax.block_until_ready(compiled(*arguments))
    result = read(tmp_path / "profile")
    assert cases(result) == {case: 2 * count for case, count in NETWORK.items()}
    (trace,) = tmp_path.glob("profile/**/*.trace.json.gz")
    assert ".xplane.pb has it" in read(trace, code=2).err


def test_a_gpu_profile(read):
    result = read(shared_data("traces") / "gpu_mi300_jax_gemm.xplane.pb")
    # The host's 18 launches name the same ops as the 18 kernels.
    assert list(cases(result).values()) == [3] * 6 and unread(result) == 0
    assert {"16384x4096x1024 NN", "256x256x256 NN"} < set(cases(result))


def test_a_tpu_profile(read):
    traces = shared_data("traces")
    result = read(traces / "tpu_v7_bf16_matmul.trace.json.gz")
    # 64 layers of width 5120 on each of two devices, with an MLP of 27648 and 152064 words.
    layer = ["1024x3584x5120 NT", "1024x5120x2560 TT", "1024x27648x5120 NT", "1024x5120x13824 NT"]
    assert cases(result) == {**dict.fromkeys(layer, 64), "8x76032x5120 NT": 1}
    assert "only /device:TPU:0 is read" in result.err and "64 with custom kernels" in result.err
    assert "no GEMM found" in read(traces / "tpu_v6e_offload.xplane.pb", code=2).err


def xla_trace(line, *events):
    names = [("process_name", "/device:0"), ("thread_name", line)]
    header = [{"ph": "M", "name": kind, "args": {"name": name}} for kind, name in names]
    timed = [{"ph": "X", "name": "f", "ts": 0, "dur": 1, "args": args} for args in events]
    return json.dumps({"traceEvents": header + timed})


@pytest.mark.parametrize(
    "result, operands, flops, expected",
    [
        ("[2,12,80]", ["[80,56]", "[2,12,56]", "[2,12,80]"], 2 * 24 * 80 * 56, "24x80x56 NT"),
        ("[6,24,80]", ["[6,24,56]", "[6,56,80]"], 12 * 24 * 80 * 56, "6 of 24x80x56 NN"),
        # Either the third operand or the second could be B.
        ("[6,24,8]", ["[6,24,24]", "[6,24,8]", "[24,8]"], 12 * 24 * 8 * 24, None),
        # The FLOPs are those of two products.
        ("[24,80]", ["[24,56]", "[56,80]"], 4 * 24 * 80 * 56, None),
    ],
)
def test_a_fusion_counts_only_if_one_gemm_fits(read, result, operands, flops, expected):
    listed = ", ".join(f"bf16{shape} %p" for shape in operands)
    text = f"%f = bf16{result} fusion({listed}), kind=kOutput, calls=%c"
    found = read(xla_trace("XLA Ops", {"long_name": text, "model_flops": flops}), code=None)
    assert cases(found) == ({expected: 1} if expected else {})
    assert ("do not show its GEMM" in found.err) == (not expected)


# PyTorch's profiles


def op(name, start, end, *shapes, strides=None, kind="float", values=(), thread=1):
    args = {"Input Dims": shapes, "Input type": [kind] * len(shapes), "Concrete Inputs": values}
    if strides:
        args["Input Strides"] = strides
    times = {"ts": start, "dur": end - start, "pid": 1, "tid": thread}
    return {"ph": "X", "cat": "cpu_op", "name": name, **times, "args": args}


def torch_trace(*events):
    return json.dumps({"schemaVersion": 1, "traceEvents": events})


def test_a_pytorch_profile(read):
    result = read(shared_data("traces") / "gpu_h100_kineto.json.gz")
    sizes = {"512x512": 17, "2048x512": 4, "512x2048": 4, "30522x512": 1}
    assert cases(result) == {f"141x{size} NT": count for size, count in sizes.items()}
    assert {types(row) for row in result.rows} == {("bfloat16",) * 3}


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


def test_what_a_pytorch_profile_hides_is_said(read):
    old = [op("aten::linear", 0, 9, [24, 56], [80, 56]), op("aten::mm", 1, 8, [24, 56], [56, 80])]
    steps = [op(f"ProfilerStep#{i}", 10 * i, 10 * i + 9) for i in range(2)]
    result = read(torch_trace(*old, *steps, op("cudaGraphLaunch", 11, 12)))
    assert cases(result) == {"24x80x56 NT": 1} and unread(result) == 1
    assert result.row["workload"]["name"] == "input (2 steps)"
    assert "record_shapes=True" in read(torch_trace({**old[1], "args": {}}), code=2).err
