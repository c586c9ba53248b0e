"""Operators that only move elements."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

from kiln._torch.steps import Size, Value, ops
from kiln._torch.table.rows import cast, positions, reshape, row, rows

#: A slice's bound that is past the end of any axis.
END = 2**63 - 1


def sliced(x: Value, axis: int, start: Size, end: Size, step: Size = 1) -> Value:
    start, end = 0 if start is None else start, END if end is None else end
    return ops.slice(x, starts=[start], ends=[end], axes=[axis], steps=[step])


def pads_for(x: Value, pads: Sequence[Size]) -> list[Size]:
    """PyTorch lists a start and an end for each of the last axes, from the last one back."""
    pairs = [*pads, *[0] * (2 * x.rank - len(pads))]
    return [*pairs[-2::-2], *pairs[::-2]]


def padded(x: Value, pads: Sequence[Size], **attributes: Any) -> Value:
    return ops.pad(x, pads=pads_for(x, pads), **attributes)


def pad_with(x: Value, pads: Sequence[Size], value: Any) -> Value:
    return padded(x, pads, value=value if x.dtype.is_floating_point else int(value))


rows(
    {
        "alias detach lift_fresh": lambda x: x,
        "view view_copy _unsafe_view unsqueeze squeeze.dims": lambda x, _, result: reshape(
            x, result.shape
        ),
        "expand": lambda x, *_, result: ops.broadcast_to(x, shape=result.shape),
        "permute permute_copy": lambda x, axes: ops.transpose(x, axes=axes),
        "slice.Tensor": sliced,
        "flip": lambda x, axes: ops.reverse(x, axes=axes if x.rank else []),
        "replication_pad1d_backward replication_pad2d_backward replication_pad3d_backward": (
            lambda g, x, pads: ops.pad_backward(g, x, pads=pads_for(x, pads), mode="edge")
        ),
        "constant_pad_nd": pad_with,
        "reflection_pad1d reflection_pad2d reflection_pad3d": lambda x, pads: (
            padded(x, pads, mode="reflect")
        ),
        "replication_pad1d replication_pad2d replication_pad3d": lambda x, pads: (
            padded(x, pads, mode="edge")
        ),
    }
)


@row("select.int")
def select(x: Value, axis: int, index: Size, result: Value) -> Value:
    return reshape(sliced(x, axis, index, END if index == -1 else index + 1), result.shape)


@row("split_with_sizes")
def split(x: Value, sizes: Sequence[Size], axis: int) -> list[Value]:
    bounds = itertools.pairwise([0, *itertools.accumulate(sizes)])
    return [sliced(x, axis, start, end) for start, end in bounds]


@row("cat")
def cat(pieces: Sequence[Value], axis: int, result: Value) -> Value:
    # PyTorch lets an empty vector stand among pieces of any rank.
    kept = [cast(piece, result.dtype) for piece in pieces if piece.rank == result.rank]
    return ops.concat(*kept, axis=axis)


@row("repeat")
def repeat(x: Value, counts: Sequence[Size]) -> Value:
    shape = [1] * (len(counts) - x.rank) + x.shape
    for axis, count in enumerate(counts):
        if count != 1:
            before, after = shape[:axis], shape[axis:]
            x = ops.broadcast_to(reshape(x, [*before, 1, *after]), shape=[*before, count, *after])
            shape[axis] *= count
    return reshape(x, shape)


@row("prims::broadcast_in_dim")
def broadcast_in_dim(x: Value, shape: Sequence[Size], axes: Sequence[int]) -> Value:
    extents = dict(zip(axes, x.shape, strict=True))
    lined_up = reshape(x, [extents.get(axis, 1) for axis in range(len(shape))])
    return ops.broadcast_to(lined_up, shape=shape)


@row("diagonal")
def diagonal(x: Value, offset: int, first: int, second: int, result: Value) -> Value:
    first, second = first % x.rank, second % x.rank
    others = [axis for axis in range(x.rank) if axis not in (first, second)]
    height, width = x.shape[first], x.shape[second]
    flat = reshape(
        ops.transpose(x, axes=[*others, first, second]), [*result.shape[:-1], height * width]
    )
    start = offset if offset >= 0 else -offset * width
    return sliced(sliced(flat, -1, start, END, width + 1), -1, 0, result.shape[-1])


@row("unfold")
def unfold(x: Value, axis: int, size: Size, step: Size, result: Value) -> Value:
    if x.rank == 0:
        return ops.broadcast_to(x, shape=result.shape)
    axis %= x.rank
    places = positions(0, 2, result.shape[axis]) * step + ops.arange(stop=size)
    order = [each for each in range(x.rank + 1) if each != axis + 1]
    return ops.transpose(ops.gather(x, places, axis=axis), axes=[*order, axis + 1])


@row("diagonal_scatter")
def diagonal_scatter(x: Value, update: Value, offset: int, first: int, second: int) -> Value:
    count = math.prod(x.shape)
    numbered = reshape(ops.arange(stop=count), x.shape).traced_as(x.fake)
    places = reshape(diagonal(numbered, offset, first, second, update), [math.prod(update.shape)])
    updates = reshape(cast(update, x.dtype), [math.prod(update.shape)])
    return reshape(ops.scatter(reshape(x, [count]), places, updates, unique=True), x.shape)
