"""Writes the events of PyTorch's profiles."""

import json
import math


def op(name, start, end, *shapes, strides=None, kind="float", values=(), thread=1):
    args = {"Input Dims": shapes, "Input type": [kind] * len(shapes), "Concrete Inputs": values}
    if strides:
        args["Input Strides"] = strides
    times = {"ts": start, "dur": end - start, "pid": 1, "tid": thread}
    return {"ph": "X", "cat": "cpu_op", "name": name, **times, "args": args}


def torch_trace(*events, **members):
    return json.dumps({"schemaVersion": 1, **members, "traceEvents": events})


def call(name, *inputs):
    """A tensor is its sizes, or (sizes, strides), or (sizes, strides, type); the rest is text."""

    def tensor(sizes, strides=None, kind="c10::BFloat16"):
        dense = [math.prod(sizes[i + 1 :]) for i in range(len(sizes))]
        return sizes, dense if strides is None else strides, kind, ""

    def described(item):
        if isinstance(item, str):
            return [], [], "Scalar" if item else "", item
        return tensor(*item) if isinstance(item, tuple) else tensor(item)

    keys = "Input Dims", "Input Strides", "Input type", "Concrete Inputs"
    return {
        **op(name, 0, 9),
        "args": dict(zip(keys, zip(*map(described, inputs), strict=True), strict=True)),
    }


def linked(event, op_id):
    return {**event, "args": {**event["args"], "External id": op_id}}


def kernel(name, duration, at=500, **links):
    args = {key.replace("op_id", "External id"): value for key, value in links.items()}
    return {**op(name, at, at + duration, thread=7), "cat": "kernel", "args": args}


def launch(at, correlation):
    event = op("cudaLaunchKernel", at, at + 1)
    return {**event, "cat": "cuda_runtime", "args": {"correlation": correlation}}
