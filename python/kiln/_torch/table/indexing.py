"""Reads and writes at places that tensors give."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from kiln._torch.steps import Size, Value, ops
from kiln._torch.table.fills import filled
from kiln._torch.table.rows import along, cast, require, reshape, row, rows, with_axis
from kiln._torch.table.views import sliced


def overwritten(x: Value, indices: Value, updates: Value, axis: int) -> Value:
    """Unless it is asked to be deterministic, PyTorch leaves open which of equal indices wins."""
    unique = not torch.are_deterministic_algorithms_enabled()
    return ops.scatter(x, indices, updates, axis=axis, unique=unique)


def corner(x: Value, shape: Sequence[Size], but: int | None = None) -> Value:
    """The first elements of x along each axis, as many as the shape has."""
    axes = [
        a for a, n in enumerate(shape) if n != x.shape[a] and (but is None or a != but % x.rank)
    ]
    return (
        ops.slice(x, starts=[0] * len(axes), ends=[shape[a] for a in axes], axes=axes)
        if axes
        else x
    )


@row("gather")
def gather(x: Value, axis: int, indices: Value, *_: Any, result: Value) -> Value:
    if 0 in result.shape:
        return filled(0, result)
    x, indices = with_axis(x), with_axis(indices)
    return ops.take_along_axis(corner(x, indices.shape, axis), indices, axis=axis)


def scatter_by(
    write: Callable[..., Value], x: Value, axis: int, indices: Value, updates: Any
) -> Value:
    """PyTorch's indices may cover less than x does on the other axes, and less than the updates."""
    if 0 in indices.shape:
        return x
    x, indices = with_axis(x), with_axis(indices)
    if isinstance(updates, Value):
        updates = corner(with_axis(updates), indices.shape)
    else:
        updates = filled(updates, x.traced_as(x.fake.new_empty(())))

    def within(part: Value, rest: list[int]) -> Value:
        if not rest:
            return write(part, indices, updates, axis=axis)
        inner = within(sliced(part, rest[0], 0, indices.shape[rest[0]]), rest[1:])
        return ops.update_slice(part, inner, 0, axis=rest[0])

    return within(
        x, [a for a in range(x.rank) if a != axis % x.rank and x.shape[a] != indices.shape[a]]
    )


@row("scatter_reduce.two")
def scatter_reduce(
    x: Value, axis: int, indices: Value, updates: Value, how: str, with_x: bool
) -> Value:
    require(how in ("sum", "mean"), f"it scatters only sums and means, not {how}")
    start = (
        x if with_x else scatter_by(ops.scatter, x, axis, indices, 0).traced_as(with_axis(x).fake)
    )
    total = scatter_by(ops.scatter_add, start, axis, indices, updates)
    if how == "sum":
        return total
    counter = x.fake.new_empty(x.fake.shape, dtype=torch.int64)
    before = ops.full(shape=x.shape, dtype="int64", value=int(with_x)).traced_as(counter)
    counts = ops.maximum(scatter_by(ops.scatter_add, before, axis, indices, 1), 1)
    return total / counts if x.dtype.is_floating_point else ops.floor_divide(total, counts)


rows(
    {
        "embedding": lambda table, indices, *_: ops.gather(table, indices),
        "index_select": lambda x, axis, indices, result: (
            reshape(ops.gather(with_axis(x), indices, axis=axis), result.shape)
        ),
        "take": lambda x, indices: ops.gather(reshape(x, [math.prod(x.shape)]), indices, axis=0),
        "scatter.src scatter.value": lambda *arguments: scatter_by(overwritten, *arguments),
        "scatter_add": lambda *arguments: scatter_by(ops.scatter_add, *arguments),
    }
)


@row("masked_scatter")
def masked_scatter(x: Value, mask: Value, source: Value, result: Value) -> Value:
    if 0 in source.shape:
        return ops.broadcast_to(x, shape=result.shape)
    chosen = ops.broadcast_to(mask, shape=result.shape)
    turns = reshape(ops.maximum(ops.cumsum(chosen) - 1, 0), result.shape)
    return ops.where(chosen, ops.gather(reshape(source, [math.prod(source.shape)]), turns), x)


@row("select_scatter")
def select_scatter(x: Value, update: Value, axis: int, index: Size) -> Value:
    lined_up = ops.expand_dims(cast(update, x.dtype), axes=[axis % x.rank])
    return ops.update_slice(x, lined_up, index, axis=axis)


@row("slice_scatter")
def slice_scatter(x: Value, update: Value, axis: int, start: Size, end: Size, step: Size) -> Value:
    count = update.shape[axis]
    if count == 0:
        return x
    places = sliced(ops.arange(stop=x.shape[axis]), 0, start, end, step)
    if step == 1:
        return ops.update_slice(x, cast(update, x.dtype), sliced(places, 0, 0, 1), axis=axis)
    lined_up = reshape(places, along(axis, x.rank, count))
    return ops.scatter(x, lined_up, cast(update, x.dtype), axis=axis, unique=True)


@row("slice_backward")
def slice_backward(g: Value, _: Any, axis: int, *bounds: Size, result: Value) -> Value:
    """A concatenation fuses with its readers, and a scatter does not."""
    (start, end, step), zeros = bounds, filled(0, result).traced_as(result.fake)
    if step != 1 or g.shape[axis] == 0:
        return slice_scatter(zeros, g, axis, *bounds)
    return ops.concat(sliced(zeros, axis, 0, start), g, sliced(zeros, axis, end, None), axis=axis)


@dataclass
class Indexed:
    """NumPy's advanced indexing, as one tensor of indices into one axis of a view."""

    x: Value
    #: x's axes in the view's order, in which those that have indices are adjacent.
    order: list[int]
    axis: int
    before: list[Size]
    after: list[Size]
    #: Of the indices, broadcast together.
    shape: list[Size]
    view: Value
    indices: Value

    @staticmethod
    def of(x: Value, given: Sequence[Value | None], checked: bool) -> "Indexed":
        lists = {axis: each for axis, each in enumerate(given) if each is not None}
        is_mask = any(each.dtype in (torch.bool, torch.uint8) for each in lists.values())
        require(not is_mask, "the shape that a mask selects depends on the data")
        axes, others = list(lists), [axis for axis in range(x.rank) if axis not in lists]
        axis = axes[0] if axes[-1] - axes[0] < len(axes) else 0
        order = [*others[:axis], *axes, *others[axis:]]
        before, after = ([x.shape[a] for a in part] for part in (others[:axis], others[axis:]))
        count = math.prod(x.shape[a] for a in axes)
        view = reshape(ops.transpose(x, axes=order), [*before, count, *after])

        rank = max(each.rank for each in lists.values())
        shapes = [[1] * (rank - each.rank) + each.shape for each in lists.values()]
        shape = [next((n for n in ns if n != 1), 1) for ns in zip(*shapes, strict=True)]
        indices = lists[axes[0]] if len(axes) == 1 else joined(lists, x.shape, count, checked)
        return Indexed(x, order, axis, before, after, shape, view, indices)

    def written(self, values: Value, accumulate: bool) -> Value:
        count, before, after = math.prod(self.shape), self.before, self.after
        whole = [*before, *self.shape, *after]
        values = reshape(
            cast(values, self.x.dtype), values.shape[max(values.rank - len(whole), 0) :]
        )
        updates = reshape(ops.broadcast_to(values, shape=whole), [*before, count, *after])
        indices = reshape(self.indices, along(self.axis, len(before) + 1 + len(after), count))
        write = ops.scatter_add if accumulate else overwritten
        view = write(self.view, indices, updates, axis=self.axis)
        turned = reshape(view, [self.x.shape[axis] for axis in self.order])
        return ops.transpose(turned, axes=[self.order.index(axis) for axis in range(self.x.rank)])


def joined(lists: dict[int, Value], shape: Sequence[Size], count: Size, checked: bool) -> Value:
    """Row-major indices into several axes. One that is out of its range stays out of range."""
    flat: Any = None
    fits: Any = None
    for axis, given in lists.items():
        index, extent = cast(given, torch.int64), shape[axis]
        index = ops.where(ops.less(index, 0), index + extent, index)
        inside = ops.greater_equal(index, 0) & ops.less(index, extent)
        flat = index if flat is None else flat * extent + index
        fits = inside if fits is None else fits & inside
    return ops.where(fits, flat, count) if checked else flat


def index(x: Value, indices: Sequence[Value | None], checked: bool) -> Value:
    indexed = Indexed.of(x, indices, checked)
    return ops.gather(indexed.view, indexed.indices, axis=indexed.axis)


rows(
    {
        "index.Tensor": lambda x, indices: index(x, indices, True),
        "_unsafe_index.Tensor": lambda x, indices: index(x, indices, False),
    }
)


@row("index_put _unsafe_index_put")
def index_put(x: Value, indices: Sequence[Value | None], values: Value, accumulate: bool) -> Value:
    *skipped, last = indices
    is_one_mask = last is not None and last.dtype == torch.bool and not any(skipped)
    if last is not None and is_one_mask and values.rank <= x.rank - len(skipped) - last.rank:
        mask = reshape(last, last.shape + [1] * (x.rank - len(skipped) - last.rank))
        return ops.where(mask, x + values if accumulate else cast(values, x.dtype), x)
    return Indexed.of(x, indices, True).written(values, accumulate)
