"""Operands in every kind of layout, for the paths of the map family."""

import numpy as np

from harness import dtypes
from harness.cases import Case, Expected, Laid

F16 = np.dtype("float16")


def random_layout(rng, array):
    """Any order of axes, with gaps, reversals and any alignment."""
    strides = [0] * array.ndim
    stride = int(rng.choice([1, 1, 1, 2, 3]))
    order = rng.permutation(array.ndim) if rng.random() < 0.5 else range(array.ndim)[::-1]
    for axis in order:
        strides[axis] = stride * int(rng.choice([1, 1, 1, -1]))
        stride = stride * max(array.shape[axis], 1) + int(rng.choice([0, 0, 0, 1, 8]))
    return {
        "strides": strides,
        "align": max(array.itemsize, int(rng.choice([1, 2, 4, 8, 16, 16, 16]))),
    }


def random_shape(rng, rank, elements):
    shape = []
    for axes_left in range(rank, 0, -1):
        typical = elements ** (1 / axes_left)
        extent = int(
            rng.choice([1, 2, 3, 8, 16, rng.integers(1, 2 * typical + 2), round(typical) + 1])
        )
        shape.append(min(extent, max(1, int(elements))))
        elements /= shape[-1]
    return tuple(int(extent) for extent in rng.permutation(shape))


def random_case(seed):
    rng = np.random.default_rng(seed)
    shape = random_shape(rng, int(rng.integers(0, 9)), 20000)
    while (
        dtype := dtypes.promote(*(pair := [dtypes.ALL[i] for i in rng.integers(13, size=2)]))
    ) is None:
        pass
    broadcast = tuple(1 if rng.random() < 0.3 else extent for extent in shape)
    a = dtypes.random(rng, pair[0], shape)
    b = dtypes.random(rng, pair[1], broadcast[int(rng.integers(0, max(len(shape), 1))) :])
    result = np.asarray(np.maximum(a.astype(dtype), b.astype(dtype)))
    inputs = [Laid(x, random_layout(rng, x)) for x in (a, b)]
    layout = random_layout(rng, result) if rng.random() < 0.5 else {}
    return Case("maximum", inputs, [Expected(result, dtype, ulps=0.5)], output_layout=layout)


def access_cases():
    """One input for each way of loading a pack; all have one shape, so they share a kernel."""
    rng = np.random.default_rng(1)

    def copy(dtype, shape, **layout):
        x = dtypes.random(rng, np.dtype(dtype), shape)
        return Case("copy", [Laid(x, layout)], [Expected(x, x.dtype)])

    def repeated(shape, own):
        x = dtypes.random(rng, F16, own)
        zeros = np.zeros(shape, F16)
        return Case("add", [zeros, x], [Expected(zeros + x, F16)])

    rows, odd, short = (37, 64), (33, 67), (700, 3)
    return [
        copy("float16", rows),
        copy("float16", rows, align=2),
        copy("uint8", rows, align=1),
        copy("uint8", rows, strides=[67, 1]),
        copy("float16", rows, strides=[64, -1]),
        copy("uint8", rows, strides=[-65, -1]),
        copy("float16", rows, strides=[200, 3]),
        repeated(rows, (37, 1)),
        copy("float16", odd, strides=[70, 1]),
        repeated(odd, (67,)),
        copy("uint8", short, strides=[4, 1]),
        copy("float64", (5, 7, 2), strides=[2, 10, 1]),
    ]


#: Too large to run in a test, but they must compile: 64-bit indices, dense and strided.
HUGE = [
    {"op": "abs", "inputs": [{"dtype": "int8", "shape": [2**32 + 5]}]},
    {
        "op": "add",
        "inputs": [{"dtype": "f16", "shape": [65537, 65539]}, {"dtype": "f16", "shape": [65539]}],
    },
]
