"""Reductions and row operators, in NumPy."""

import numpy as np

from catalogue import layouts
from harness import dtypes
from harness.cases import Case, Expected, Laid

PLAIN = ["sum", "mean", "prod", "max", "min", "any", "all", "variance"]
POSITIONS = ["argmax", "argmin"]
ROWS = ["softmax", "log_softmax", "layer_norm", "rms_norm"]
INT64 = np.dtype("int64")


def array_of(operand):
    return operand.array if isinstance(operand, Laid) else operand


def real(x):
    return dtypes.widen(x if dtypes.is_float(x.dtype) else x.astype(np.float32))


def accumulated(values, dtype, scale):
    """Within 1 ulp, and 16 epsilons of the type that it is computed in, times `scale`."""
    epsilon = np.finfo(np.float64 if dtype.itemsize == 8 else np.float32).eps
    return Expected(np.asarray(values), dtype, 1, 16 * epsilon * np.nan_to_num(scale))


def plain(op, operand, axes=None, keepdims=False, **attrs):
    x = array_of(operand)
    over = {"axis": None if axes is None else tuple(axes), "keepdims": keepdims}
    floating = dtypes.floating(x.dtype)
    if op in ("max", "min", "any", "all"):
        values = getattr(np, op)(dtypes.widen(x), **over)
        expected = Expected(values, x.dtype if op in ("max", "min") else dtypes.BOOL)
    elif op in ("sum", "prod") and not dtypes.is_float(x.dtype):
        total = np.dtype("uint64") if x.dtype.kind == "u" and x.itemsize > 1 else INT64
        expected = Expected(getattr(np, op)(x, dtype=total, **over), total)
    elif op == "prod":
        values = np.prod(real(x), **over)
        expected = accumulated(
            values, floating, np.abs(values) * np.sqrt(x.size / max(values.size, 1))
        )
    elif op == "variance":
        values = np.var(real(x), ddof=attrs.get("correction", 0), **over)
        expected = accumulated(values, floating, np.sqrt(values * np.mean(real(x) ** 2, **over)))
    else:
        expected = accumulated(
            getattr(np, op)(real(x), **over), floating, getattr(np, op)(np.abs(real(x)), **over)
        )
    return Case(op, [operand], [expected], {"axes": axes, "keepdims": keepdims} | attrs)


def position(op, operand, axis=None, keepdims=False):
    values = getattr(np, op)(dtypes.widen(array_of(operand)), axis=axis, keepdims=keepdims)
    return Case(
        op, [operand], [Expected(np.asarray(values), INT64)], {"axis": axis, "keepdims": keepdims}
    )


def rows(op, operand, axis=-1, *affine):
    x = real(array_of(operand))
    dtype = dtypes.floating(array_of(operand).dtype)
    if op.endswith("softmax"):
        lowered = x - x.max(axis, keepdims=True)
        values = lowered - np.log(np.exp(lowered).sum(axis, keepdims=True))
        scale = 1 + np.abs(values)
        if op == "softmax":
            values, scale = np.exp(values), np.exp(values) * scale + 1e-31
    else:
        over = {"axis": tuple(range(axis % x.ndim, x.ndim)), "keepdims": True}
        centred = x - x.mean(**over) if op == "layer_norm" else x
        deviation = np.sqrt((centred**2).mean(**over) + (1e-5 if op == "layer_norm" else 1e-6))
        weight, bias = (*map(real, affine), *(1, 0)[len(affine) :])
        values = centred / deviation * weight + bias
        scale = (np.abs(x) + np.abs(x).mean(**over)) / deviation * np.abs(weight) + np.abs(bias)
    return Case(op, [operand, *affine], [accumulated(values, dtype, scale)], {"axis": axis})


def tame(rng, dtype, shape):
    """Values whose products and exponentials stay finite, with ties among them."""
    if dtypes.is_float(dtype):
        return np.asarray(
            np.exp(rng.standard_normal(shape) / 64) * rng.choice([-1, 1], shape)
        ).astype(dtype)
    return np.asarray(
        rng.integers(-50 if dtype.kind == "i" else 0, 2 if dtype == dtypes.BOOL else 50, shape)
    ).astype(dtype)


def cases(dtype):
    """Every operator, on rows with a NaN, infinities, and nothing but ties."""
    rng = np.random.default_rng(0)
    x = tame(rng, dtype, (7, 203))
    x[1] = x[1, 0]
    if dtypes.is_float(dtype):
        x[2, [77, 150]], x[3, 9], x[4, 200], x[5] = np.nan, np.inf, -np.inf, -np.inf
    elif dtype.itemsize < 4:
        x[2] = np.resize(dtypes.edges(dtype), 203)
    weight, bias = tame(rng, dtype, (2, 203))
    # No true element, one, all but one, and all.
    truths = np.array([np.arange(203) == at for at in (-1, 150)])
    truths = np.concatenate([truths, ~truths]).astype(dtype)
    return [
        *(plain(op, x, [1]) for op in PLAIN),
        *(plain(op, truths, [1]) for op in ("any", "all", "prod", "min", "max")),
        plain("variance", x, [-1], True, correction=1),
        *(position(op, x, 1) for op in POSITIONS),
        *(rows(op, x) for op in ROWS),
        rows("layer_norm", x, -1, weight, bias),
        rows("rms_norm", x, -1, weight),
    ]


def path_cases():
    """One request for each way of sharing rows among threads."""
    rng = np.random.default_rng(2)

    def normal(dtype, *shape, **layout):
        return Laid(dtypes.random(rng, np.dtype(dtype), shape), layout)

    def several(x, axis):
        return [plain("sum", x, [axis]), plain("variance", x, [axis]), position("argmax", x, axis)]

    long = normal("float16", 3, 40011)
    return {
        "a thread for several rows": several(normal("float16", 400003, 3), 1),
        "part of a wave for a row": several(normal("float32", 301, 12), 1),
        "several waves for a row": several(normal("float16", 5, 4099, align=2), 1),
        "streamed rows": several(normal("float32", 257, 5001), 1),
        "a row split among blocks": several(normal("float32", 2, 400003), 1),
        "columns": several(normal("float32", 50, 301), 0),
        "narrow columns split among blocks": several(normal("float16", 70001, 3), 0),
        "wide columns split among blocks": several(normal("float32", 9001, 40), 0),
        "bands of columns": several(normal("float16", 4, 3001, 360), 1),
        "bands of short columns": several(normal("int8", 65, 65544, align=1), 0),
        "several axes": [
            plain("mean", normal("float16", 9, 5, 7, 24), [0, 2, 3]),
            plain("max", normal("int16", 9, 5, 7), [0, 2]),
        ],
        "rows in registers": [
            rows("softmax", normal("float16", 9, 1024)),
            rows("layer_norm", normal("float32", 33, 77)),
        ],
        "rows in shared memory": [rows("rms_norm", long, -1, long.array[0]), rows("softmax", long)],
        # Of the rows that outgrow the registers, only these fit in AMD's 64 KiB.
        "rows of bytes in shared memory": [rows("softmax", normal("int8", 3, 40011))],
        "rows too long to hold": [
            rows(op, normal("float32", 2, 190001)) for op in ("softmax", "layer_norm")
        ],
        "columns on chip": [
            rows("softmax", normal("float32", 100, 37), 0),
            rows("softmax", normal("float16", 750, 35), 0),
        ],
        "uncoalesced rows": [rows("softmax", normal("float32", 600, 500, strides=[1, 600]))],
    }


def random_case(seed):
    rng = np.random.default_rng(seed)
    op = (PLAIN + POSITIONS + ROWS)[seed % 14]
    shape = layouts.random_shape(
        rng, int(rng.integers(1, 6)), int(rng.choice([300, 20000, 400000]))
    )
    x = tame(rng, dtypes.ALL[rng.integers(13)], shape)
    laid = Laid(x, layouts.random_layout(rng, x))
    axis = int(rng.integers(-x.ndim, x.ndim))
    if op in ROWS:
        return rows(op, laid, axis)
    if op in POSITIONS:
        return position(op, laid, axis if rng.random() < 0.7 else None, bool(rng.integers(2)))
    return plain(
        op, laid, [axis for axis in range(x.ndim) if rng.random() < 0.5], bool(rng.integers(2))
    )


HUGE = [
    {"op": "rms_norm", "inputs": [{"dtype": "f16", "shape": [1048577, 4096]}]},
    {"op": "argmax", "inputs": [{"dtype": "i8", "shape": [2**32 + 5]}]},
]
