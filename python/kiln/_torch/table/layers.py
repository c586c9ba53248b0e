"""Products, convolutions, pooling, and the calls that name one of Kiln's operators themselves."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch.utils._sympy.functions import FloorDiv, Max

from kiln._torch.calls import Call
from kiln._torch.steps import Size, Value, call, ops
from kiln._torch.table.pointwise import scaled
from kiln._torch.table.rows import positions, reshape, row, rows, widened


@row("kiln::call")
def own_call(form: str, tensors: Any, numbers: Any, _: Any) -> list[Value]:
    given = Call.read(form, tensors, numbers)
    first = call(given.op, *given.inputs, **given.attributes)
    return [first.output(index) for index in range(len(given.results))]


def tf32(x: Value, settings: Any) -> bool | None:
    """Whether PyTorch's own kernel would round a GPU's float32 factors."""
    return (
        x.dtype == torch.float32 and x.fake.is_cuda and settings.fp32_precision == "tf32"
    ) or None


@row("mm bmm mm.dtype bmm.dtype")
def product(a: Value, b: Value, dtype: torch.dtype | None = None) -> Value:
    return ops.matmul(a, b, tf32=tf32(a, torch.backends.cuda.matmul), dtype=dtype)


@row("addmm baddbmm")
def product_plus(c: Value, a: Value, b: Value, beta: Any, alpha: Any, result: Value) -> Value:
    if not result.dtype.is_floating_point:
        beta, alpha = int(beta), int(alpha)
    total: Value = scaled(product(a, b), alpha)
    return total if beta == 0 else total + scaled(c, beta)


rows({"dot mv": product, "_int_mm": lambda a, b: product(a, b, torch.int32)})


def per_axis(given: Sequence[Size], axes: int) -> list[Size]:
    return list(given) * (axes // len(given))


def convolution_of(x: Value, *settings: Any) -> tuple[str, dict[str, Any]]:
    strides, pads, dilations, transposed, extra, groups = settings
    return "conv_transpose" if transposed else "conv", {
        "strides": strides,
        "pads": per_axis(pads, x.rank - 2) * 2,
        "dilations": dilations,
        "groups": groups,
        "output_padding": extra if transposed else None,
        "tf32": tf32(x, torch.backends.cudnn.conv),
    }


@row("convolution")
def convolution(x: Value, weight: Value, bias: Value | None, *settings: Any) -> Value:
    op, attributes = convolution_of(x, *settings)
    return call(op, x, weight, bias, **attributes)


@row("convolution_backward")
def convolution_backward(g: Value, x: Value, weight: Value, _: Any, *settings: Any) -> list[Value]:
    op, attributes = convolution_of(x, *settings[:-1])
    of_x = call(op + "_backward", g, x, weight, **attributes)
    return [of_x, of_x.output(1), ops.sum(g, axes=[0, *range(2, g.rank)])]


class Window:
    """A pooling of x into y. Where `ceil_mode` lets the last window overhang, x is padded more."""

    def __init__(self, axes: int, x: Value, y: Value, *settings: Any) -> None:
        kernel, strides, pads, dilations = settings
        self.axes, self.shape = axes, x.shape
        self.kernel, self.pads = per_axis(kernel, axes), per_axis(pads, axes)
        self.strides, self.dilations = per_axis(strides or kernel, axes), per_axis(dilations, axes)
        self.ends = []
        for axis in range(-axes, 0):
            span = (self.kernel[axis] - 1) * self.dilations[axis] + 1
            reach = (y.shape[axis] - 1) * self.strides[axis] + span - self.pads[axis]
            self.ends.append(Max(self.pads[axis], reach - x.shape[axis]))
        self.batched = x.rank == axes + 2

    def image(self, x: Value) -> Value:
        return x if self.batched else ops.expand_dims(x, axes=[0])

    def result(self, y: Value) -> Value:
        return y if self.batched else ops.squeeze(y, axes=[0])

    def call(self, op: str, *images: Value, **more: Any) -> Value:
        window = {"kernel": self.kernel, "strides": self.strides, "dilations": self.dilations}
        return call(op, *map(self.image, images), pads=self.pads + self.ends, **window, **more)

    def share(self, y: Value, with_pads: bool, divisor: int | None) -> Any:
        """What turns the mean of each whole window into PyTorch's, whose divisor may be smaller."""
        count: Any = divisor or 1
        for axis in range(-self.axes, 0 if divisor is None else -self.axes):
            extent, edge = self.shape[axis], self.pads[axis] * with_pads
            start = positions(axis, self.axes, y.shape[axis]) * self.strides[axis] - self.pads[axis]
            end = ops.minimum(start + self.kernel[axis], extent + edge)
            count = (end - ops.maximum(start, -edge)) * count
        return ops.divide(math.prod(self.kernel), ops.cast(count, dtype="float64"))

    def is_plain(self, with_pads: bool, divisor: int | None) -> bool:
        return divisor is None and (not with_pads or self.ends == self.pads)


def max_pool(axes: int, x: Value, *settings: Any, result: Any) -> list[Value]:
    window = Window(axes, x, result[0], *settings[:4])
    places = window.call("max_pool", x, indices=True).output(1)
    return [window.result(window.call("max_pool", x)), window.result(places)]


def max_pool_backward(axes: int, g: Value, x: Value, *settings: Any) -> Value:
    window = Window(axes, x, g, *settings[:4])
    return window.result(window.call("max_pool_backward", g, x, settings[-1]))


def avg_pool(axes: int, x: Value, *settings: Any, result: Value) -> Value:
    window, counting = Window(axes, x, result, *settings[:3], [1]), settings[4:]
    if window.is_plain(*counting):
        return window.result(window.call("avg_pool", x, count_include_pad=counting[0]))
    means = window.call("avg_pool", widened(x), count_include_pad=True)
    return ops.multiply(window.result(means), window.share(result, *counting))


def avg_pool_backward(axes: int, g: Value, x: Value, *settings: Any) -> Value:
    window, counting = Window(axes, x, g, *settings[:3], [1]), settings[4:]
    is_plain = window.is_plain(*counting)
    g = g if is_plain else ops.cast(g * window.share(g, *counting), dtype=g.dtype)
    with_pads = counting[0] or not is_plain
    return window.result(window.call("avg_pool_backward", g, x, count_include_pad=with_pads))


def adaptive_windows(extent: Size, count: Size) -> Value:
    """[count, extent]: whether each element is in each window."""
    window, element = positions(0, 2, count), positions(1, 2, extent)
    starts_before = ops.less(window * extent, (element + 1) * count)
    return starts_before & ops.greater((window + 1) * extent, element * count)


def adaptive_avg_pool(x: Value, sizes: Sequence[Size]) -> Value:
    shape, y = x.shape, widened(x)
    for axis, count in zip(range(-len(sizes), 0), sizes, strict=True):
        before, extent, after = shape[:axis], shape[axis], shape[axis:][1:]
        if FloorDiv(extent, count) * count == extent:
            y = ops.mean(reshape(y, [*before, count, FloorDiv(extent, count), *after]), axes=[axis])
        else:
            inside = reshape(adaptive_windows(extent, count), [count, extent, *[1] * len(after)])
            terms = ops.where(inside, reshape(y, [*before, 1, extent, *after]), 0)
            y = ops.sum(terms, axes=[axis]) / ops.sum(inside, axes=[axis])
        shape[axis] = count
    return y


def adaptive_avg_pool_backward(axes: int, g: Value, x: Value) -> Value:
    shape, y = g.shape, widened(g)
    for axis in range(-axes, 0):
        before, count, after = shape[:axis], shape[axis], shape[axis:][1:]
        shape[axis] = extent = x.shape[axis]
        inside = reshape(adaptive_windows(extent, count), [count, extent, *[1] * len(after)])
        shares = reshape(y, [*before, count, 1, *after]) / ops.sum(
            inside, axes=[axis], keepdims=True
        )
        y = ops.sum(ops.where(inside, shares, 0), axes=[axis - 1])
    return y


def add_pooling_rows(n: int) -> None:
    rows(
        {
            f"max_pool{n}d_with_indices": lambda *given, result: max_pool(n, *given, result=result),
            f"max_pool{n}d_with_indices_backward": lambda *given: max_pool_backward(n, *given),
            f"avg_pool{n}d": lambda *given, result: avg_pool(n, *given, result=result),
            f"avg_pool{n}d_backward": lambda *given: avg_pool_backward(n, *given),
            f"_adaptive_avg_pool{n}d": adaptive_avg_pool,
            f"_adaptive_avg_pool{n}d_backward": lambda *given: adaptive_avg_pool_backward(
                n, *given
            ),
        }
    )


add_pooling_rows(2)
add_pooling_rows(3)
