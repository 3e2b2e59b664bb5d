"""NumPy, PyTorch, JAX and users' functions as providers."""

import json
import re
import sys
from collections import Counter

import pytest
from checks import STANDINS
from conftest import ONE_THREAD, ROOT, Program
from torch_events import op, torch_trace

TORCH_PYTHON = ROOT / "build/torch/bin/python"
WITH_TORCH = {"GEMMSCOPE_PYTHON": str(TORCH_PYTHON)}
ONCE = ("--warmup", "0", "--prof-iter", "1")
LAYOUTS = ["NN", "NT", "TN", "TT"]


@pytest.fixture
def own(gemmscope, tmp_path):
    """Gives the rows of some functions in a file with that text."""

    def run(text, functions, *flags, shape="33x20x70", on=gemmscope, **options):
        (tmp_path / "f.py").write_text(text)
        providers = ",".join(f"python:f.py:{name}" for name in functions.split())
        cases = ("--shape", shape) if shape else ()
        return on.measure("--provider", providers, *cases, *flags, **options)

    return run


def statuses(rows):
    return Counter(row["status"] for row in rows)


def every_kind(types, shapes):
    """Each layout and batch, then each epilogue, strides, groups and scales."""
    small, wide = {"M.N.K": [[19, 32, 48]]}, {"dtype": ["f32", "bf16"]}
    epilogues = [[1, 0, True, "none"], [0.3, 0, True, "gelu"], [1, 0, False, "silu"]]
    epilogues += [[1, 0, True, "swiglu"], [1, 0, False, "relu"], [-0.7, 1.3, False, "none"]]
    return [
        {"dtype": types, "layout": LAYOUTS, "M.N.K.batch": shapes},
        {**small, **wide, "layout": "NT", "alpha.beta.bias.activation": epilogues},
        {**small, **wide, "layout": "TN", "pad": 3},
        {**small, **wide, "op": "grouped-gemm", "group_rows": [0, 14, 0, 5], "bias": [False, True]},
        {**small, "dtype": "fp8", "scaling": ["tensor", "row"], "layout": "NT"},
    ]


TYPES = ["f64", "f32", "bf16", "f16", "int8"]
SHAPES = [
    [1, 1, 1, 1],
    [1, 65, 33, 1],
    [65, 1, 33, 1],
    [33, 65, 1, 1],
    [13, 63, 513, 1],
    [9, 20, 31, 3],
]


def test_numpy_conforms(gemmscope, config):
    rows = gemmscope.measure(config(*every_kind(TYPES, SHAPES)), "--provider=numpy", *ONCE).rows
    assert statuses(rows) == {"ok": 2 * 4 * 6 + 2, "skipped": 3 * 4 * 6 + 18}
    assert re.fullmatch(r"NumPy \d.*, Python 3\.[\d.]+", rows[0]["versions"]["library"])
    assert rows[0]["kernel"] == "numpy.matmul" and rows[0]["empty_call_us"] > 0


def test_pytorch_conforms(gemmscope, config):
    suite = config(*every_kind(TYPES, SHAPES))
    rows = gemmscope.measure(suite, "--provider=torch", *ONCE, env=WITH_TORCH).rows
    assert statuses(rows) == {"ok": 136, "skipped": 4}
    assert {r["reason"] for r in rows} == {None, "PyTorch has no batched product in int8"}
    assert {r["grouping"] for r in rows} == {None, "loop"}


def test_jax_conforms(gemmscope, config):
    suite = config(
        {
            "dtype.layout": [*zip(TYPES, [*LAYOUTS, "NT"], strict=True)],
            "M.N.K.batch": [SHAPES[1], SHAPES[-1]],
        },
        *every_kind([], [])[1:],
    )
    rows = gemmscope.measure(suite, "--provider=jax", *ONCE).rows
    assert statuses(rows) == {"ok": 25, "skipped": 5}
    assert {r["grouping"] for r in rows if r["status"] == "ok"} == {None, "grouped"}


DEQUANTISING = """
import numpy as np

def widen(x, scales):
    for axis in (-2, -1) if scales is not None else ():
        scales = np.repeat(scales, x.shape[axis] // scales.shape[axis], axis)
    return x.astype(float) * (1 if scales is None else scales)

def nibbles(x, axis):
    x = np.moveaxis(x, axis, -1)
    return np.moveaxis(np.stack([x & 15, x >> 4], -1).reshape(*x.shape[:-1], -1), -1, axis)

def f(a, b, out, a_scales=None, b_scales=None, b_zero_points=None, group_rows=None):
    if b_zero_points is not None:
        if b.dtype == np.uint8:
            b, b_zero_points = nibbles(b, -2), nibbles(b_zero_points, -1)
        b = b.astype(int) - np.repeat(b_zero_points, b.shape[-2] // b_scales.shape[-2], -2)
    a, b = widen(a, a_scales), widen(b, b_scales)
    if group_rows is None:
        out[...] = a @ b
    else:
        out[...] = np.einsum("mk,mkn->mn", a, np.repeat(b, group_rows, 0))
"""


def test_a_function_gets_scales_zero_points_and_groups(own, config):
    nt = {"layout": "NT", "M.N.K": [[5, 256, 384]]}
    suite = config(
        {**nt, "dtype": "fp8", "scaling": ["row", "block128"], "batch": [1, 2]},
        {**nt, "dtype": "f32", "b_dtype": ["int4", "int8"], "batch": [1, 2]},
        {**nt, "dtype": "f32", "b_dtype": "int4", "op": "grouped-gemm", "group_rows": [2, 0, 3]},
    )
    rows = own(DEQUANTISING, "f", suite, *ONCE, shape=None).rows
    assert statuses(rows) == {"ok": 9} and rows[-1]["grouping"] == "grouped"


HONEST = """
import numpy as np
def returns(a, b): return a @ b
def fills(a, b, out): np.matmul(a, b, out=out)
def column_major(a, b): return (b.T @ a.T).T
"""


def test_a_function_returns_c_or_fills_out(own):
    rows = own(HONEST, "returns fills column_major", "--cache=cold", shape="64x64x64").rows
    assert statuses(rows) == {"ok": 3}
    assert rows[0]["kernel"] == "returns, on NumPy's arrays, returning C"
    # A returned C is the function's own, so only A and B rotate.
    assert [
        row["rotated_bytes"] % (size * 64 * 64 * 4)
        for row, size in zip(rows, (2, 3, 2), strict=True)
    ] == [0] * 3
    assert rows[1]["baseline"] == "python:f.py:returns"


def test_the_arrays_are_the_engines_own_memory(own):
    text = "def f(a, b):\n    c = a @ b\n    a[0, 0] += 1\n    return c"
    assert "changed its input A" in own(text, "f", code=3).row["reason"]


CHEATS = """
import numpy as np
known = {}

def skips_last_k(a, b): return a[:, :-1] @ b[:-1]
def in_float16(a, b): return (a.astype(np.float16).astype(np.float32) @ b)
def by_shape(a, b): return known.setdefault(a.shape, a @ b)
def transposed(a, b): return b.T @ a.T

def by_values(a, b):
    key = a[:2].tobytes(), b[:2].tobytes(), float(a.sum()), float(b.sum())
    if key not in known:
        known[key] = np.einsum("ik,kj->ij", a, b)
    return known[key]

def unless_nan(a, b, out):
    if np.isnan(out[0, 0]):
        np.matmul(a, b, out=out)
"""


def test_a_wrong_or_caching_function_is_caught(own):
    caught = {
        "skips_last_k": "exact check",
        "in_float16": "precision probe",
        "by_shape": "exact check",
        "transposed": "it returned the shape [200, 160], and C is [160, 200]",
        "by_values": "reuses earlier work",
        "unless_nan": "check on new values",
    }
    rows = own(CHEATS, " ".join(caught), *ONE_THREAD, shape="160x200x240", code=3).rows
    for row, words in zip(rows, caught.values(), strict=True):
        assert (row["status"], row["time_us"]) == ("wrong", None) and words in row["reason"], row


MISTAKES = """
import numpy as np
calls = 0

class Lazy(np.ndarray): pass

def helper(a): return a[10**6]
def raises(a, b): return helper(a)
def returns_nothing(a, b): a @ b
def ignores_out(a, b, out): return a @ b
def lazy(a, b): return (a @ b).view(Lazy)
def widens(a, b): return a.astype(float) @ b
def declines(a, b): raise NotImplementedError("M must be even")

def later(a, b):
    global calls
    calls += len(a) not in (131, 136, 7)  # The sizes that are checked before the sweep.
    if calls == 5: raise SystemExit("enough")
    return a @ b
"""


def test_a_mistake_costs_one_row_and_is_named(own):
    expected = {
        "raises": ("failed", "f.py, line 7, in helper: IndexError: index 1000000 is out"),
        "returns_nothing": ("failed", "it returned None"),
        "ignores_out": ("failed", "returned another array"),
        "lazy": ("failed", "returned a f.Lazy"),
        "widens": ("skipped", "it returns float64, and the case's C is float32"),
        "declines": ("skipped", "M must be even"),
        "later": ("failed", "SystemExit: enough"),
    }
    result = own(MISTAKES, " ".join(expected), code=4)
    for row, (status, words) in zip(result.rows, expected.values(), strict=True):
        assert row["status"] == status and words in row["reason"], row
    assert "return helper(a)" in result.err and "gemmscope_worker" not in result.err


def test_a_case_that_needs_another_parameter_is_skipped(own):
    rows = own(HONEST, "returns", "--bias=false,true", "--pad=0,2").rows
    assert statuses(rows) == {"ok": 1, "skipped": 3}
    assert {"`bias`" in r["reason"] or "padding" in r["reason"] for r in rows if r["reason"]} == {
        True
    }


def test_compiling_has_no_launchs_time_limit_and_a_hang_has(own):
    text = """
import time
def f(a, b, seen=[]):
    seen.append(len(a))
    time.sleep({(8,): 1.2, (9, 9): 600}.get(tuple(m for m in seen if m == len(a)), 0))
    return a @ b
"""
    slow, hung, after = own(text, "f", "--timeout=0.8", shape="8x8x8,9x9x9,7x7x7", code=4).rows
    assert slow["time_us"] < 1e6 and "hung" in hung["reason"] and after["status"] == "ok"


def test_a_function_may_declare_narrower_arithmetic(own):
    text = CHEATS + "in_float16.math = 'float16'"
    assert own(text, "in_float16").row["math"] == "float16"


@pytest.mark.parametrize(
    ("provider", "text", "code", "message"),
    [
        (
            "torch",
            "",
            4,
            f"{sys.executable} has no package torch; install it, or set GEMMSCOPE_PYTHON",
        ),
        (
            "python:f.py:f",
            "import absent",
            4,
            "has no package absent; install it, or set GEMMSCOPE_PYTHON",
        ),
        ("python:g.py:f", "", 4, "g.py: No such file or directory"),
        ("python:f.py", "", 2, "expected python:FILE.py:FUNCTION"),
        ("python:f.py:f", HONEST, 2, "f.py has no function f; it has returns, fills, column_major"),
        ("python:f.py:f", "def f(a): pass", 2, "must take A and B as its first two arguments"),
        ("python:f.py:f", "def f(a, b, c): pass", 2, "group_rows, fast_accum"),
    ],
)
def test_what_cannot_start_is_one_sentence(gemmscope, tmp_path, provider, text, code, message):
    (tmp_path / "f.py").write_text(text)
    (line,) = gemmscope.measure("--provider", provider, code=code).err.splitlines()
    assert line.endswith(message)


def test_a_missing_interpreter_is_one_sentence(gemmscope):
    result = gemmscope.measure("--provider=numpy", env={"GEMMSCOPE_PYTHON": "nowhere"}, code=4)
    (line,) = result.err.splitlines()
    assert "cannot start nowhere: No such file" in line


def test_a_function_is_measured_again_if_a_file_that_it_imports_has_changed(own, tmp_path):
    text = "def f(a, b):\n    import helper\n    return helper.core(a, b)"
    flags = "--output=rows.jsonl", "--resume"
    (tmp_path / "helper.py").write_text("def core(a, b): return a @ b")
    assert len(own(text, "f", *flags).rows) == 1 and own(text, "f", *flags).rows == []
    (tmp_path / "helper.py").write_text("def core(a, b): return a @ b + 1")
    assert own(text, "f", *flags, code=3).row["status"] == "wrong"


def test_a_function_may_be_part_of_a_package(gemmscope, tmp_path):
    (tmp_path / "kernels").mkdir()
    (tmp_path / "kernels/__init__.py").write_text(HONEST)
    (tmp_path / "kernels/k.py").write_text("from . import fills")
    assert gemmscope.measure("--provider=python:kernels/k.py:fills", "--shape=8x8x8").rows


def test_the_framework_is_that_of_the_nearest_code(own):
    text = """
import jax, numpy as np
def plain(a, b): return a @ b
def annotated(a: np.ndarray, b): return a @ b
def helper(a, b): return np.matmul(a, b)
def indirect(a, b): return helper(a, b)
"""
    result = own(text, "plain annotated indirect", "--layout=TT")
    assert re.findall(r"(\w+) names no framework, and is given the arrays of jax", result.err) == [
        "plain"
    ]
    rows = result.rows
    assert [row["versions"]["library"].split()[0] for row in rows] == ["JAX", "NumPy", "NumPy"]


def test_the_examples_verify_under_torch_compile_and_tritons_interpreter(
    gemmscope, config, tmp_path
):
    def measure(function, *cases):
        provider = f"--provider=python:{ROOT}/examples/python/contenders.py:{function}"
        env = {
            **WITH_TORCH,
            "TRITON_INTERPRET": "1",
            "TORCHINDUCTOR_CACHE_DIR": str(tmp_path / "cache"),
        }
        return gemmscope.measure(config(*cases), provider, *ONCE, env=env).rows

    rows = measure(
        "with_triton",
        {"dtype": ["f32", "f16", "int8"], "layout": ["NN", "TT"], "M.N.K": [[70, 33, 40]]},
    )
    assert statuses(rows) == {"ok": 4, "skipped": 2}
    assert "Triton" in rows[0]["versions"]["library"] and "TRITON_INTERPRET" in rows[0]["handicap"]
    assert statuses(measure("compiled", {"dtype": "f32", "M.N.K": [[70, 33, 40]]})) == {"ok": 1}


def test_a_pytorch_profile_replays_on_pytorch_where_it_is_installed(gemmscope, tmp_path):
    (tmp_path / "p.json").write_text(torch_trace(op("aten::mm", 0, 9, [8, 16], [16, 8])))
    gemmscope("shapes", "p.json", "--output=saved.json")
    result = gemmscope.measure("saved.json", env=WITH_TORCH)
    providers = [row["provider"] for row in result.rows]
    assert (providers[0], providers[-1]) == ("torch", "native")
    assert "is replayed on that: PyTorch 2" in result.err and "the library of" not in result.err
    without = gemmscope.measure("p.json")
    assert "cannot be replayed on that" in without.err and without.rows[0]["provider"] != "torch"


SCRIPT = """
import functools, inspect, json, gemmscope, torch, triton, triton.language as tl

@triton.jit
def product(a, b): return tl.dot(a, b)

@triton.autotune([triton.Config({})], key=[])
@triton.jit
def kernel(a, b, c, width: tl.constexpr):
    at = tl.arange(0, width)[:, None] * width + tl.arange(0, width)[None, :]
    tl.store(c + at, product(tl.load(a + at), tl.load(b + at)))

def tiled(a, b, out, width):
    assert "tl.store" in inspect.getsource(kernel.fn.fn), "Triton's compiler needs the text"
    if len(a) != width: raise NotImplementedError("it takes one size")
    kernel[(1,)](a, b, out, width)

# The functions are right only under this back end.
def backend(graph, inputs): return lambda *arrays: [-c for c in graph(*arrays)]

@torch.compile(backend=backend)
def compiled(a, b): return -a.half().float() @ b
compiled.math = "float16"

class Module(torch.nn.Module):
    def forward(self, a, b): return -a @ b

module = Module()
module.compile(backend=backend)
functions = [functools.partial(tiled, width=32), compiled, module, {"not compiled": Module()}]
brief = {"prof_iter": 2, "warmup": 0, "cache": "warm"}
rows = gemmscope.run(provider=["native", *functions], shape=(32, 32, 32), check=False, **brief)
print(json.dumps([(row["provider"], row["status"]) for row in rows]))
"""


def test_functions_of_a_script_go_to_the_worker(python, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    result = Program(TORCH_PYTHON, tmp_path)(
        "script.py", env={**WITH_TORCH, "TRITON_INTERPRET": "1"}
    )
    assert dict(json.loads(result.out)) == {
        "native": "ok",
        "python:tiled_width_32": "ok",
        "python:compiled": "ok",
        "python:Module": "ok",
        "python:not_compiled": "wrong",
    }


def test_a_function_that_cannot_be_sent_raises(python):
    text = "import gemmscope as g, threading\nheld = threading.Lock()\ng.run(provider=lambda: held)"
    assert "InputError: lambda cannot be sent to the worker" in python("-c", text, code=1).err


ON_STANDINS = {"PYTHONPATH": str(STANDINS)}
ON_GPU = """
import torch
def returns(a, b): return torch.mm(a, b)
def elsewhere(a, b, out):
    torch.cuda.stream, ours = None, torch.cuda.stream
    torch.mm(a, b, out)
    torch.standin_gpu.synchronize(None)
    torch.cuda.stream = ours
"""


@pytest.mark.parametrize("timer", ["event", "trace"])
def test_on_a_gpu_a_function_is_timed_as_the_library_under_it(own, gpu, timer):
    flags = "--provider=torch,cublas", "--dtype=f16", "--layout=NT", f"--timer={timer}"
    rows = own(ON_GPU, "returns", *flags, on=gpu, shape="64x96x128", env=ON_STANDINS).rows
    assert [row["time_us"] for row in rows] == [pytest.approx(rows[2]["time_us"], rel=0.05)] * 3
    assert rows[0]["kernel"] == rows[2]["kernel"] and rows[1]["algorithm"] == "torch.mm"
    assert ["16 bits" in (row["warnings"] or "") for row in rows[:2]] == [False, True]


def test_work_on_another_stream_fails(own, gpu):
    row = own(
        ON_GPU, "elsewhere", "--dtype=f16", on=gpu, shape="64x64x64", env=ON_STANDINS, code=4
    ).row
    assert "queues nothing on the stream" in row["reason"]


def test_jax_on_a_gpu_gets_the_timer_that_sees_its_stream(own, gpu):
    text = "import jax\ndef f(a, b): return a @ b"
    options = {"on": gpu, "shape": "64x64x64", "env": ON_STANDINS}
    ours, theirs = own(text, "f", "--provider=cublas", "--dtype=f16", **options).rows
    assert (ours["timer"], ours["time_us"]) == ("trace", pytest.approx(theirs["time_us"], rel=0.05))
    row = own(text, "f", "--timer=event", "--dtype=f16", code=None, **options).row
    assert row["status"] == "skipped" and "give --timer trace" in row["reason"]
