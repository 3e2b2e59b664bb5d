"""JAX's arrays, and its products under jax.jit."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from .case import Array, Case, Kernel, Layout, Refusal, Status
from .dlpack import Exporter
from .framework import Device, Framework


def _is_transposed(layout: Layout) -> bool:
    if layout.is_dense():
        return False
    if len(layout.shape) < 2 or not layout.transposed().is_dense():
        raise Refusal("JAX's arrays have no padding")
    return True


class Jax(Framework):
    name = "JAX"
    has_views = False

    def __init__(self, device: Device) -> None:
        super().__init__(device)
        jax = self.jax = self.load("jax")
        self.own_x64 = jax.config.jax_enable_x64
        try:
            self.place = jax.devices(device.kind)[device.ordinal if device.kind == "cuda" else 0]
        except (RuntimeError, AssertionError):
            reason = f"JAX {jax.__version__} cannot use this GPU; try --device cpu"
            raise Refusal(reason, Status.ABSENT) from None
        jax.config.update("jax_default_device", self.place)

    def describe(self) -> dict[str, object]:
        return {
            "version": f"JAX {self.jax.__version__}",
            "variables": {"JAX_DISABLE_JIT": True, "XLA_FLAGS": False},
            "has_own_stream": self.device.kind == "cuda",
        }

    def begin(self, case: Case, stream: int) -> None:
        self.jax.config.update("jax_enable_x64", self.own_x64 or case.dtype == "float64")

    def own_kernel(self, case: Case) -> Kernel:
        jax, jnp = self.jax, self.jax.numpy
        if {"a_scales", "b_scales"} & set(case.arrays) or case.arrays["b"].dtype == "uint8":
            raise Refusal("JAX has no product with these scales; --provider xla has")
        if case.beta != 0:
            raise Refusal("JAX cannot update C in place")
        is_integer = case.dtype.endswith("int8")
        sums = "int32" if is_integer else "float64" if case.dtype == "float64" else "float32"
        # Lower precision is TF32 for float32 on a GPU, and fast accumulation for FP8.
        is_exact = case.dtype == "float32" or ("float8" in case.dtype and not case.fast_accum)
        options = {"precision": "highest" if is_exact else None, "preferred_element_type": sums}
        group_rows = self.integers(case.group_rows)
        activations = {
            "none": lambda c: c,
            "relu": jax.nn.relu,
            "gelu": jax.nn.gelu,
            "silu": jax.nn.silu,
            "swiglu": lambda c: jax.nn.silu(jnp.split(c, 2, -1)[0]) * jnp.split(c, 2, -1)[1],
        }

        def multiply(a: Array, b: Array, bias: Array = None, rows: Array = None) -> Array:
            if b.dtype.itemsize < a.dtype.itemsize:
                b = b.astype(a.dtype)
            if rows is None:
                batch = tuple(range(a.ndim - 2))
                c = jax.lax.dot_general(
                    a, b, (((a.ndim - 1,), (b.ndim - 2,)), (batch, batch)), **options
                )
            else:
                c = jax.lax.ragged_dot(a, b, rows, **options)
            if case.alpha != 1:
                c *= jnp.asarray(case.alpha, sums)
            if bias is not None:
                c += bias if rows is None else jnp.repeat(bias, rows, 0, total_repeat_length=len(c))
            return activations[case.activation](c).astype(case.out.dtype)

        name = "jax.lax.ragged_dot" if case.group_rows else "jax.lax.dot_general"
        constants: dict[str, object] = {"rows": group_rows} if case.group_rows else {}
        return Kernel(jax.jit(multiply), f"{name} under jax.jit", True, constants=constants)

    def adapt(self, kernel: Kernel, case: Case) -> Callable[..., Array]:
        """JAX has no transposed views, so such an operand is transposed under jax.jit, where XLA
        folds that into the product. A call ends when its result is ready."""
        transposed = {name for name, layout in case.arrays.items() if _is_transposed(layout)}
        jax, function = self.jax, kernel.with_constants()

        def on_transposes(a: Array, b: Array, **rest: Array) -> Array:
            given = {"a": a, "b": b, **rest}
            given.update({name: given[name].mT for name in transposed})
            return function(given.pop("a"), given.pop("b"), **given)

        call = jax.jit(on_transposes) if transposed else function

        def until_ready(a: Array, b: Array, **rest: Array) -> Array:
            c = call(a, b, **rest)
            return c.block_until_ready() if hasattr(c, "block_until_ready") else c

        return until_ready

    def dtype(self, name: str) -> object:
        return self.jax.numpy.dtype(name)

    def wrap(self, layout: Layout, address: int) -> Array:
        shape = layout.transposed().shape if _is_transposed(layout) else layout.shape
        strides = [1] * len(shape)
        for axis in reversed(range(1, len(shape))):
            strides[axis - 1] = strides[axis] * shape[axis]
        stored = Layout(layout.dtype, shape, strides)
        array = self.jax.dlpack.from_dlpack(
            Exporter(stored, address, self.device.kind, self.device.ordinal)
        )
        if self.address(array) != address:
            raise Refusal("JAX would copy an operand that is not aligned as it needs")
        return array

    def integers(self, values: list[int]) -> Array:
        return self.jax.numpy.array(values, "int32")

    def type_of(self, result: Array) -> str | None:
        is_plain = isinstance(result, self.jax.Array) and result.devices() == {self.place}
        return result.dtype.name if is_plain else None

    def join(self, parts: Sequence[Array]) -> Array:
        return parts[0]

    def address(self, array: Array) -> int:
        return int(array.unsafe_buffer_pointer())
