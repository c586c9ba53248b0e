"""Reductions, scans and sorts."""

from collections.abc import Sequence
from typing import Any

import torch

from kiln._torch.steps import Value, call, ops
from kiln._torch.table.rows import cast, reshape, row, rows, widened, with_axis


def axes_of(x: Value, given: int | Sequence[int] | None) -> list[int] | None:
    """To PyTorch, no axes means all of them."""
    if x.rank == 0 or given is None:
        return None
    return [given] if isinstance(given, int) else list(given) or None


def reduced(op: str, x: Value, axes: Any = None, keep: bool = False, dtype: Any = None) -> Value:
    return call(op, cast(x, dtype), axes=axes_of(x, axes), keepdims=keep)


def place_of(op: str, x: Value, axis: int | None, result: Value) -> Value:
    return reshape(call(op, with_axis(x), axis=axis), result.shape)


def extreme(op: str, x: Value, axis: int, keep: bool, result: Any) -> list[Value]:
    return [reduced(op, x, axis, keep), place_of("arg" + op, x, axis, result[1])]


def variance(x: Value, axes: Any, correction: float | None, keep: bool) -> Value:
    correction = 1 if correction is None else correction
    return ops.variance(x, axes=axes_of(x, axes), keepdims=keep, correction=correction)


rows(
    {
        "sum.dim_IntList": lambda *arguments: reduced("sum", *arguments),
        "mean.dim": lambda *arguments: reduced("mean", *arguments),
        "prod.dim_int": lambda *arguments: reduced("prod", *arguments),
        "sum": lambda x, dtype: reduced("sum", x, dtype=dtype),
        "mean": lambda x, dtype: reduced("mean", x, dtype=dtype),
        "prod": lambda x, dtype: reduced("prod", x, dtype=dtype),
        "amax max": lambda *arguments: reduced("max", *arguments),
        "amin min": lambda *arguments: reduced("min", *arguments),
        "any any.dim": lambda *arguments: reduced("any", *arguments),
        "any.dims": lambda x, axes, keep: ops.any(x, axes=axes if x.rank else None, keepdims=keep),
        "logsumexp": lambda *arguments: reduced("logsumexp", *arguments),
        "argmax": lambda x, axis, _, result: place_of("argmax", x, axis, result),
        "argmin": lambda x, axis, _, result: place_of("argmin", x, axis, result),
        "max.dim": lambda x, axis, keep, result: extreme("max", x, axis, keep, result),
        "min.dim": lambda x, axis, keep, result: extreme("min", x, axis, keep, result),
        "var.correction": variance,
        "var_mean.correction": lambda x, axes, correction, keep: (
            [variance(x, axes, correction, keep), reduced("mean", x, axes, keep)]
        ),
        "cumsum": lambda x, axis, dtype: ops.cumsum(cast(with_axis(x), dtype), axis=axis),
        "_softmax": lambda x, axis, wide: ops.softmax(widened(x) if wide else x, axis=axis),
        "_log_softmax": lambda x, axis, wide: ops.log_softmax(widened(x) if wide else x, axis=axis),
    }
)


@row("sort")
def sort(x: Value, axis: int, descending: bool) -> list[Value]:
    x = with_axis(x)
    order = ops.argsort(x, axis=axis, descending=descending)
    return [ops.take_along_axis(x, order, axis=axis), order]


rows({"sort.stable": lambda x, _, axis, descending: sort(x, axis, descending)})


@row("topk")
def top_k(x: Value, k: int, axis: int, largest: bool, _: bool) -> list[Value]:
    best = ops.top_k(with_axis(x), k=k, axis=axis, largest=largest)
    return [best, best.output(1)]


@row("_cdist_forward")
def distances(a: Value, b: Value, p: float, _: Any) -> Value:
    gaps = ops.abs(ops.expand_dims(widened(a), axes=[-2]) - ops.expand_dims(widened(b), axes=[-3]))
    if p in (0, 1, torch.inf):
        terms = ops.not_equal(gaps, 0) if p == 0 else gaps
        return call("max" if p == torch.inf else "sum", terms, axes=[-1])
    if p == 2:
        return ops.sqrt(ops.sum(ops.square(gaps), axes=[-1]))
    return ops.pow(ops.sum(ops.pow(gaps, p), axes=[-1]), 1 / p)
