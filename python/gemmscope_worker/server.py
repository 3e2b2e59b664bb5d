"""Answers the engine, which runs as a library in this process."""

from __future__ import annotations

import ctypes
import faulthandler
import gc
import json
import os
import platform
import sys
import traceback
from typing import Any, NoReturn

from . import sources
from .case import Case, Layout, Refusal, Status
from .framework import Device, Framework, missing_package
from .plan import Call, Plan
from .user_function import UserFunction
from .with_jax import Jax
from .with_numpy import NumPy
from .with_torch import PyTorch

_FRAMEWORKS: dict[str, type[Framework]] = {"torch": PyTorch, "jax": Jax, "numpy": NumPy}
_MOST_REASON_BYTES = 400  # gs_error holds 512, and the engine adds some words.

Answer = dict[str, object]


def _end_of(error: BaseException, user_file: str | None) -> str:
    """The exception, and the last line of the user's that it passed through."""
    frames = [
        f
        for f in traceback.extract_tb(error.__traceback__)
        if os.path.dirname(f.filename) != os.path.dirname(__file__)
    ]
    frames = (
        [f for f in frames if f.filename == user_file]
        or [f for f in frames if "-packages/" not in f.filename]
        or frames
    )
    place = (
        f"{os.path.basename(frames[-1].filename)}, line {frames[-1].lineno}, in {frames[-1].name}: "
        if frames
        else ""
    )
    return place + " ".join(f"{type(error).__name__}: {error}".split()).removesuffix(":")


def _lacks_memory(error: BaseException) -> bool:
    signs = ("RESOURCE_EXHAUSTED", "can't allocate memory")
    return (
        isinstance(error, MemoryError)
        or type(error).__name__ == "OutOfMemoryError"
        or any(sign in str(error) for sign in signs)
    )


class Server:
    """Each request of the engine names one of the methods that begin with do_."""

    framework: Framework
    plan: Plan

    def __init__(self) -> None:
        self.user: UserFunction | None = None
        self.user_file: str | None = None
        self.kind = "cpu"
        self.calls: dict[int, Call] = {}
        self.result: object = None
        self.error: BaseException = Refusal("no launch has failed")
        self.shown: set[str] = set()
        self.answer = ctypes.create_string_buffer(0)

    def launch(self, b: int) -> bool:
        """The only method that is timed."""
        try:
            # As in a program's own loop, the allocator may then use the last C's memory again.
            self.result = None
            self.result = self.calls[b]()
        except BaseException as error:
            self.error = error
            return False
        return True

    def ask(self, text: bytes) -> int:
        request = json.loads(text)
        step = request.pop("do")
        try:
            answer = getattr(self, f"do_{step}")(**request) or {}
        except BaseException as error:
            status, reason = self._explain(error, step)
            data = reason.encode(errors="replace")
            cut = data[:_MOST_REASON_BYTES].decode(errors="ignore").replace("\0", " ")
            answer = {
                "status": status,
                "reason": cut + ("..." if len(data) > _MOST_REASON_BYTES else ""),
            }
        sys.stdout.flush()
        self.answer = ctypes.create_string_buffer(json.dumps(answer, default=str).encode())
        return ctypes.addressof(self.answer)

    def _explain(self, error: BaseException, step: str) -> tuple[Status, str]:
        if isinstance(error, Refusal) and (step != "collect" or error.status != Status.UNSUPPORTED):
            return error.status, str(error)
        if isinstance(error, ModuleNotFoundError) and error.name and step == "open":
            return Status.ABSENT, missing_package(error.name)
        reason = str(error) if isinstance(error, Refusal) else _end_of(error, self.user_file)
        if step == "compile" and _lacks_memory(error):
            return Status.NO_MEMORY, reason
        # A framework's own op says what it lacks only when it is called.
        refusals = (
            (NotImplementedError,) if self.user_file else (RuntimeError, TypeError, ValueError)
        )
        if step == "compile" and isinstance(error, refusals) and "CUDA error" not in reason:
            return Status.UNSUPPORTED, reason
        if reason not in self.shown:
            self.shown.add(reason)
            frames = error.__traceback__
            while frames and frames.tb_frame.f_globals.get("__package__") == __package__:
                frames = frames.tb_next
            traceback.print_exception(type(error), error, frames or error.__traceback__)
        # An error can leave a GPU's context unusable, so that worker is replaced.
        return Status.DEVICE if self.kind == "cuda" and step != "open" else Status.INVALID, reason

    def do_open(
        self, framework: str | None, file: str, function: str, kind: str, ordinal: int, threads: int
    ) -> Answer:
        self.kind = kind
        # JAX would otherwise open every accelerator that it finds, and take most of a GPU's memory.
        os.environ["JAX_PLATFORMS"] = kind
        os.environ.setdefault("TPU_SKIP_MDS_QUERY", "1")
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        if not framework:
            self.user_file = os.path.realpath(file)
            self.user = UserFunction(file, function)
            framework = self.user.framework("numpy" if kind == "cpu" else "torch")
        self.framework = _FRAMEWORKS[framework](Device(kind, ordinal, threads))
        answer = self.framework.describe()
        answer["checksum"] = sources.checksum() if self.user else 0
        return {**answer, "version": f"{answer['version']}, Python {platform.python_version()}"}

    def do_plan(self, stream: int, case: dict[str, Any]) -> Answer:
        arrays = {name: Layout(**layout) for name, layout in case.pop("arrays").items()}
        problem = Case(**case, arrays=arrays)
        self.framework.begin(problem, stream)
        kernel = (
            self.user.kernel(self.framework, problem)
            if self.user
            else self.framework.own_kernel(problem)
        )
        self.plan = Plan(self.framework, problem, kernel)
        return {
            **self.framework.claims(problem),
            **kernel.claims,
            "kernel": kernel.name + (", returning C" if kernel.returns_c else ""),
            "returns_c": kernel.returns_c,
            "loops_over_groups": kernel.loops_over_groups,
        }

    def do_bind(self, sets: list[dict[str, int]]) -> None:
        """Until do_compile, launches are of a function that does nothing."""
        self.plan.bind(sets)
        self.calls = self.plan.empty_calls()

    def do_compile(self) -> None:
        self.calls = self.plan.calls()
        # torch.compile records a CUDA graph in its second call, and replays it from the third.
        for _ in range(3 if self.kind == "cuda" else 1):
            self.plan.check_first(next(iter(self.calls.values()))())
        # As timeit does: a collection would slow one launch in thousands, for no fault of its own.
        gc.disable()

    def do_explain(self) -> NoReturn:
        raise self.error

    def do_collect(self) -> Answer:
        self.result = self.plan.dense_c(self.result)
        return {"address": self.framework.address(self.result)}

    def do_release(self) -> None:
        del self.plan
        self.calls, self.result = {}, None
        gc.enable()


def serve(library: str) -> NoReturn:
    faulthandler.enable()  # A crash in an extension then says where Python was.
    server = Server()
    status = ctypes.CDLL(library).gs_serve_in_python(
        ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p)(server.ask),
        ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_void_p)(server.launch),
    )
    sys.stdout.flush()
    # A framework's own clean-up would use the stream that the engine has just closed.
    os._exit(status)
