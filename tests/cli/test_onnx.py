"""Cases from ONNX files, which the real tool writes."""

import gzip
import math
from collections import Counter

import numpy as np
import onnx
import pytest
from graph_readings import cases, reader, types, unread
from log_readings import describe, details, omitted
from onnx import TensorProto, helper, numpy_helper
from onnx.helper import make_node as node
from onnx.reference import ReferenceEvaluator

read = pytest.fixture(reader)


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


def test_onnx_labels_tell_layers_apart(read):
    layer = {
        "/encoder/layer.{}/attention/self/query": ("query", 8),
        "/encoder/layer.{}/attention/output/dense": ("attention.output.dense", 8),
        "/encoder/layer.{}/intermediate/dense": ("intermediate.dense", 32),
        "/encoder/layer.{}/output/dense": ("layer.output.dense", 8),
        "/encoder/layer.{}/net/net.0": ("net.0", 16),
        "/encoder/layer.{}/net/net.2": ("net.2", 24),
        "/encoder/layer.{}/experts.1{}": ("experts", 40),
    }
    names = [(path.format(i, i), n) for i in range(3) for path, (_, n) in layer.items()]
    nodes = [node("MatMul", ["x", f"w{n}"], [name], name=f"{name}/MatMul") for name, n in names]
    rows = read(model(nodes, x=(4, 56), **{f"w{n}": (56, n) for _, n in names})).rows
    assert [(row["label"], row["n"]) for row in rows] == list(layer.values())
    assert {row["count"] for row in rows} == {3}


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


def test_onnx_sizes_are_in_the_name_of_the_step(read):
    for flags in (DIMS, DIMS[2:] + DIMS[:2]):
        assert read(attention(), *flags).rows[0]["workload"]["name"] == "input, batch=2, seq=12"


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


@pytest.mark.parametrize(
    "op, attributes, a, b, perms, expected, is_irregular",
    [
        ("MatMul", {}, (2, 4, 16, 32), (2, 24, 4, 32), ("", "0231"), "8 of 16x24x32 NT", True),
        ("MatMul", {}, (2, 16, 4, 32), (2, 4, 32, 24), ("0213", ""), "8 of 16x24x32 NN", True),
        ("MatMul", {}, (12, 2, 56), (56, 80), ("102", ""), "24x80x56 NN", False),
        ("MatMul", {}, (2, 56, 12), (80, 56), ("021", "10"), "2 of 12x80x56 TT", False),
        ("Gemm", {"transB": 1}, (56, 24), (56, 80), ("10", "10"), "24x80x56 TN", False),
        ("Einsum", {"equation": "ij,jk->ik"}, (8, 32), (48, 32), ("", "10"), "8x48x32 NT", False),
    ],
)
def test_onnx_transposes_give_the_layout(read, op, attributes, a, b, perms, expected, is_irregular):
    nodes = [
        node("Transpose", [name], [name * 2], perm=[*map(int, perm)])
        if perm
        else node("Identity", [name], [name * 2])
        for name, perm in zip("ab", perms, strict=True)
    ]
    result = read(model([*nodes, node(op, ["aa", "bb"], ["y"], **attributes)], a=a, b=b))
    assert cases(result) == {expected: 1} and ("neither N nor T" in result.err) == is_irregular


def test_onnx_integer_product(read):
    nodes = [
        node("DynamicQuantizeLinear", ["x"], ["a", "scale", "zero"]),
        node("MatMulInteger", ["a", "w", "zero"], ["y"]),
    ]
    result = read(model(nodes, x=(24, 56), w=np.zeros((56, 80), np.int8)))
    assert types(result.row) == ("uint8", "int8", "int32")
    assert omitted(result) == {"scales"}


@pytest.mark.parametrize(
    "c, attributes, expected, left_out",
    [
        ((80,), {}, "bias", ""),
        ((1, 80), {"alpha": 0.1}, "bias alpha=0.1", ""),
        ((24, 80), {}, "beta=1", ""),
        ((24, 80), {"beta": -1 / 3}, "beta=-0.33333334", ""),
        ((80,), {"beta": 0.0}, "", ""),
        ((24, 1), {}, "", "column"),
        ((), {"alpha": 0.0}, "", "addend factor"),
    ],
)
def test_onnx_gemm_keeps_its_alpha_beta_and_c(read, c, attributes, expected, left_out):
    gemm = node("Gemm", ["a", "b", "c"], ["y"], **attributes)
    result = read(model([gemm], a=(24, 56), b=(56, 80), c=c))
    assert (details(result.row), omitted(result)) == (expected.split(), set(left_out.split()))


def test_onnx_quantized_weights(read):
    def layer(inputs, output, k, n, **attributes):
        sizes = {"K": k, "N": n, "bits": 4, "block_size": 32, **attributes}
        return node("MatMulNBits", inputs, [output], domain="com.microsoft", **sizes)

    nodes = [
        layer(["x", "w", "scales", "w", "", "scales"], "h", 64, 96),
        layer(["h", "w", "scales"], "y", 96, 40, bits=8, accuracy_level=4),
        layer(["y", "w", "scales"], "odd", 40, 8),
        layer(["x", "w", "scales"], "narrow", 64, 8, bits=2),
        layer(["x", "w", "scales", "", "w"], "reordered", 64, 8),
    ]
    x = tensor("x", [2, 12, 64], TensorProto.FLOAT16)
    result = read(model(nodes, [x], w=np.zeros(1, np.uint8), scales=np.zeros(1, np.float16)))
    assert list(map(describe, result.rows)) == [
        "24x96x64 NT f16,int4,f16 bias group_size=32",
        "24x40x96 NT f16,i8,f16 group_size=32 act_quant=int8",
    ]
    assert unread(result) == 3 and "in B's type, in 1 of them" in result.err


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


@pytest.mark.parametrize(
    "domain, op, inputs, lost",
    [
        ("mine", "fused_gemm", "x", 1),
        ("mine", "fused_mlp", "xw", 1),
        ("trt", "TRT_FP8Linear", "x", 1),
        ("org.pytorch.aten", "ATen", "xw", 1),
        ("", "ATen", "xw", 1),
        ("ai.onnx.ml", "LinearClassifier", "x", 1),
        ("mine", "rms_norm", "xv", 0),
        ("trt", "TRT_FP8DequantizeLinear", "xv", 0),
        ("com.microsoft", "QLinearAdd", "xx", 0),
    ],
)
def test_onnx_custom_ops_that_may_multiply_are_unsupported(read, domain, op, inputs, lost):
    nodes = [node("MatMul", ["x", "w"], ["y"]), node(op, list(inputs), ["z"], domain=domain)]
    result = read(model(nodes, x=(24, 56), w=(56, 80), v=(56,)))
    assert (unread(result), op in result.err) == (lost, lost)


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
