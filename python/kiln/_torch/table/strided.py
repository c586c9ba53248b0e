"""Operators that address a tensor's memory, which must then have no gaps."""

import math
from collections.abc import Sequence
from typing import Any

from kiln._torch.steps import Size, Unsupported, Value, ops
from kiln._torch.table.fills import filled
from kiln._torch.table.rows import cast, positions, require, reshape, row
from kiln._torch.table.views import sliced


def memory_order(shape: Sequence[Size], strides: Sequence[Size]) -> list[int] | None:
    """The axes from the outermost to the innermost, if the elements lie side by side."""
    order = [axis for axis, extent in enumerate(shape) if extent == 1 or 0 in shape]
    size: Size = 1
    while len(order) < len(shape):
        next_axes = [a for a, stride in enumerate(strides) if a not in order and stride == size]
        if not next_axes:
            return None
        order.insert(0, next_axes[0])
        size *= shape[next_axes[0]]
    return order


def order_of(x: Value) -> list[int]:
    order = memory_order(x.shape, x.strides)
    if order is None:
        raise Unsupported("the tensor has gaps in its memory, or overlaps itself")
    return order


def to_memory(x: Value, shape: Sequence[Size], order: list[int]) -> Value:
    return reshape(ops.transpose(x, axes=order), [math.prod(shape)])


def from_memory(flat: Value, shape: Sequence[Size], order: list[int]) -> Value:
    laid = reshape(flat, [shape[axis] for axis in order])
    return ops.transpose(laid, axes=[order.index(axis) for axis in range(len(shape))])


def check_within(x: Value, shape: Sequence[Size], strides: Sequence[Size], start: Size) -> None:
    last = start + sum((extent - 1) * stride for extent, stride in zip(shape, strides, strict=True))
    count = math.prod(x.shape)
    if all(isinstance(each, int) for each in (start, last, count)):
        require(0 in shape or 0 <= start <= last < count, "it reaches memory outside its input")


def places(shape: Sequence[Size], strides: Sequence[Size], start: Size) -> Value:
    steps = (positions(a, len(shape), shape[a]) * stride for a, stride in enumerate(strides))
    return sum(steps, ops.full(shape=[], dtype="int64", value=start))


@row("as_strided as_strided_copy")
def as_strided(x: Value, shape: Sequence[Size], strides: Sequence[Size], offset: Size) -> Value:
    base = x.base or x
    start = (x.offset if offset is None else offset) - base.offset
    check_within(base, shape, strides, start)
    flat = to_memory(base, base.shape, order_of(base))
    if (order := memory_order(shape, strides)) is None:
        return ops.gather(flat, places(shape, strides, start))
    return from_memory(sliced(flat, 0, start, start + math.prod(shape)), shape, order)


@row("as_strided_scatter")
def as_strided_scatter(
    x: Value, update: Value, shape: Sequence[Size], strides: Sequence[Size], offset: Size
) -> Value:
    start, count = (0 if offset is None else offset - x.offset), math.prod(shape)
    check_within(x, shape, strides, start)
    flat, update = to_memory(x, x.shape, order_of(x)), cast(update, x.dtype)
    if (order := memory_order(shape, strides)) is None:
        targets = reshape(places(shape, strides, start), [count])
        flat = ops.scatter(flat, targets, reshape(update, [count]))
    elif count == math.prod(x.shape):
        flat = to_memory(update, shape, order)
    else:
        flat = ops.update_slice(flat, to_memory(update, shape, order), start)
    return from_memory(flat, x.shape, order_of(x))


@row("empty_strided new_empty_strided")
def empty_strided(*_: Any, result: Value) -> Value:
    order_of(result)
    return filled(0, result)
