"""group_norm in NumPy, with its gradient, and other reductions whose rows are short runs."""

import numpy as np

from catalogue.gradients import backward, by_differences, distinct
from catalogue.reductions import accumulated, array_of, plain, real, tame
from harness import dtypes
from harness.cases import Case, Laid


class Groups:
    """An image's statistics. Arrays have their channels last."""

    def __init__(self, operand, count, layout):
        self.count, self.axis = count, 1 if layout == "nchw" else -1
        self.x = self.channels_last(operand)
        centred = self.x - self.mean(self.x)
        self.deviation = np.sqrt(self.mean(centred**2) + 1e-5)
        self.unit = centred / self.deviation
        self.size = (np.abs(self.x) + self.mean(np.abs(self.x))) / self.deviation

    def channels_last(self, operand):
        return np.moveaxis(real(array_of(operand)), self.axis, -1)

    def mean(self, x):
        """That of each element's group."""
        grouped = x.reshape(len(x), -1, self.count, x.shape[-1] // self.count)
        return np.broadcast_to(grouped.mean((1, 3), keepdims=True), grouped.shape).reshape(x.shape)

    def expected(self, values, dtype, scale):
        values, scale = (np.moveaxis(each, -1, self.axis) for each in (values, scale))
        return accumulated(values, dtype, scale)


def group_norm(operand, count, layout, *affine):
    groups = Groups(operand, count, layout)
    weight, bias = (*map(real, affine), *(1, 0)[len(affine) :])
    expected = groups.expected(
        groups.unit * weight + bias,
        dtypes.floating(array_of(operand).dtype),
        groups.size * np.abs(weight) + np.abs(bias),
    )
    return Case("group_norm", [operand, *affine], [expected], {"groups": count, "layout": layout})


def group_norm_gradient(g, operand, count, layout, weight, bias):
    """In closed form, for sizes at which differences take too long."""
    groups = Groups(operand, count, layout)
    incoming, unit = groups.channels_last(g), groups.unit
    weighted = incoming * real(weight)
    dx = (weighted - groups.mean(weighted) - unit * groups.mean(weighted * unit)) / groups.deviation
    over = tuple(range(dx.ndim - 1))
    scale = (np.abs(incoming) * (1 + groups.size)).sum(over)
    sums = [
        accumulated(each.sum(over), weight.dtype, scale) for each in (incoming * unit, incoming)
    ]
    dx = groups.expected(dx, g.dtype, np.full(dx.shape, np.abs(dx).max()))
    return backward(group_norm(operand, count, layout, weight, bias), g, [dx, *sums])


def cases(dtype):
    rng = np.random.default_rng(0)
    x, (weight, bias) = tame(rng, dtype, (2, 12, 7, 12)), tame(rng, dtype, (2, 12))
    if dtypes.is_float(dtype):
        x[0, 0, 0, 0], x[1, 11, 3, 11] = np.nan, np.inf
    found = [group_norm(x, 3, "nchw", weight, bias), group_norm(x, 2, "nhwc", weight)]
    if not dtypes.is_float(dtype):
        return found
    few = [distinct(rng, dtype, *shape) for shape in [(2, 4, 4), (4,), (4,)]]
    return found + [
        by_differences(lambda x, *affine, at=layout: group_norm(x, 2, at, *affine), *few)
        for layout in ("nchw", "nhwc")
    ]


def path_cases():
    rng = np.random.default_rng(6)

    def some(dtype, *shape):
        return dtypes.random(rng, np.dtype(dtype), shape)

    def norm(dtype, count, layout, *shape, **laid):
        affine = some(dtype, 2, shape[1 if layout == "nchw" else -1])
        return group_norm(Laid(some(dtype, *shape), laid), count, layout, *affine)

    x = some("float32", 2, 3001, 24)
    return {
        "groups of planes": [norm("float16", 2, "nchw", 2, 10, 72, 72)],
        "strips on chip": [
            norm("float16", 12, "nhwc", 2, 17, 17, 120),
            norm("float32", 4, "nhwc", 3, 260, 12, align=4),
            norm("bfloat16", 3, "nhwc", 2, 257, 120),
        ],
        "long strips": [norm("bfloat16", 8, "nhwc", 1, 2001, 80)],
        "strips too long to hold": [norm("float16", 8, "nhwc", 1, 33001, 32)],
        "strips split among blocks": [
            plain(op, x.reshape(2, -1, 4, 6), [1, 3]) for op in ("variance", "max")
        ],
        "gradients of strips": [
            group_norm_gradient(*some("float16", 2, 2, 270, 40), 4, "nhwc", *some("float32", 2, 40))
        ],
    }
