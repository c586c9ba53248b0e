"""What a request of several operators means, in NumPy, with no rounding.

Every value is an array of float64, whatever its dtype, so integers must stay small. Only the
operators and attributes that the tests of graphs use are here.
"""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from harness import dtypes

INT64 = np.dtype("int64")


def sliced(x, starts, ends, axes=None, steps=None):
    index = [slice(None)] * x.ndim
    for i, axis in enumerate(range(len(starts)) if axes is None else axes):
        index[axis] = slice(starts[i], ends[i], steps[i] if steps else 1)
    return x[tuple(index)]


def split(x, axis=0, sizes=None, parts=None):
    return np.split(x, parts or np.cumsum(sizes)[:-1], axis)


def matmul(a, b, transpose_a=False, transpose_b=False):
    return (a.swapaxes(-1, -2) if transpose_a else a) @ (b.swapaxes(-1, -2) if transpose_b else b)


def channels_first(x, layout):
    return x if layout == "nchw" else np.moveaxis(x, -1, 1)


def in_layout(x, layout):
    return x if layout == "nchw" else np.moveaxis(x, 1, -1)


def windows(x, kernel, stride, pad, fill):
    """[n, c, rows, columns, kernel, kernel], of a square window on an image in nchw."""
    padded = np.pad(x, [(0, 0), (0, 0), (pad, pad), (pad, pad)], constant_values=fill)
    return sliding_window_view(padded, (kernel, kernel), (2, 3))[:, :, ::stride, ::stride]


def with_bias(y, bias, layout):
    return in_layout(y if bias is None else y + bias[:, None, None], layout)


def conv(x, weight, bias=None, strides=(1,), pads=(0,), groups=1, layout="nchw"):
    x, weight = channels_first(x, layout), channels_first(weight, layout)
    patches = windows(x, weight.shape[-1], strides[0], pads[0], 0)
    pairs = zip(np.split(patches, groups, 1), np.split(weight, groups), strict=True)
    y = np.concatenate([np.einsum("nchwij,mcij->nmhw", *pair) for pair in pairs], 1)
    return with_bias(y, bias, layout)


def conv_transpose(x, weight, bias=None, strides=(1,), layout="nchw"):
    x, weight = channels_first(x, layout), channels_first(weight, layout)
    assert weight.shape[2:] == (strides[0],) * 2, "the windows must tile the result"
    y = np.einsum("nchw,cmij->nmhiwj", x, weight)
    return with_bias(y.reshape(*y.shape[:2], x.shape[2] * strides[0], -1), bias, layout)


def pool(reduce, fill):
    def function(x, kernel, strides, pads, layout="nchw"):
        patches = windows(channels_first(x, layout), kernel[0], strides[0], pads[0], fill)
        return in_layout(reduce(patches, (4, 5)), layout)

    return function


def reduction(function):
    return lambda x, axes=None, keepdims=False: function(
        x, None if axes is None else tuple(axes), keepdims=keepdims
    )


def softmax(x, axis=-1):
    weights = np.exp(x - x.max(axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


def rms_norm(x, weight=1, eps=1e-6):
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + eps) * weight


def layer_norm(x, weight=1, bias=0, eps=1e-5):
    return rms_norm(x - x.mean(-1, keepdims=True), weight, eps) + bias


def batch_norm(x, scale, bias, mean, variance, layout="nchw"):
    last = np.moveaxis(channels_first(x, layout), 1, -1)
    y = (last - mean) / np.sqrt(variance + 1e-5) * scale + bias
    return in_layout(np.moveaxis(y, -1, 1), layout)


def cast(x, dtype):
    dtype = np.dtype(dtype)
    return x if dtypes.is_float(dtype) else x != 0 if dtype == dtypes.BOOL else np.trunc(x)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


VIEWS = {
    "copy": lambda x: x,
    "reshape": lambda x, shape: x.reshape(shape),
    "squeeze": lambda x, axes: x.squeeze(tuple(axes)),
    "expand_dims": lambda x, axes: np.expand_dims(x, tuple(axes)),
    "broadcast_to": np.broadcast_to,
    "transpose": np.transpose,
    "slice": sliced,
    "reverse": lambda x, axes: np.flip(x, axes),
    "split": split,
}
COMPARISONS = {
    op: getattr(np, op)
    for op in ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")
}
POSITIONS = {
    "argmax": np.argmax,
    "argmin": np.argmin,
    "argsort": lambda x, axis: np.argsort(x, axis, kind="stable"),
}
ROUNDINGS = {op: getattr(np, op) for op in ("floor", "ceil", "round", "trunc")}
FUNCTIONS = {
    **VIEWS,
    **COMPARISONS,
    **POSITIONS,
    **ROUNDINGS,
    **{op: getattr(np, op) for op in ("add", "subtract", "multiply", "divide", "maximum")},
    **{op: getattr(np, op) for op in ("minimum", "negative", "abs", "square", "exp", "tanh")},
    **{op: reduction(getattr(np, op)) for op in ("sum", "mean", "max", "min")},
    **{op: getattr(np, op) for op in ("logical_and", "logical_or", "logical_not", "log")},
    **{op: getattr(np, op) for op in ("floor_divide", "remainder")},
    "add_n": lambda *terms: sum(terms),
    "arange": lambda stop, start=0, step=1, dtype=None: np.arange(start, stop, step),
    "avg_pool": pool(np.nanmean, np.nan),
    "batch_norm": batch_norm,
    "cast": cast,
    "clip": lambda x, min=None, max=None: np.clip(x, min, max),
    "concat": lambda *pieces, axis=0: np.concatenate(pieces, axis),
    "conv": conv,
    "conv_transpose": conv_transpose,
    "cumsum": np.cumsum,
    "full": lambda shape, value, dtype=None: np.full(shape, value),
    "gather": lambda x, indices, axis=0: np.take(x, indices.astype(int), axis),
    "gelu": lambda x: x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2,
    "layer_norm": layer_norm,
    "matmul": matmul,
    "max_pool": pool(np.max, -np.inf),
    "relu": lambda x: np.maximum(x, 0),
    "relu_backward": lambda g, x: g * (x > 0),
    "rms_norm": rms_norm,
    "scale": lambda x, scale: x * scale,
    "sigmoid": sigmoid,
    "silu": lambda x: x * sigmoid(x),
    "softmax": softmax,
    "sort": np.sort,
    "stack": lambda *pieces, axis=0: np.stack(pieces, axis),
    "tanh_backward": lambda g, x: g / np.cosh(x) ** 2,
    "where": np.where,
}


def apply(op, operands, attrs):
    """The operator's results, as a list."""
    results = FUNCTIONS[op](*operands, **attrs)
    return [np.asarray(each, float) for each in (results if op == "split" else [results])]


def dtype_of(step, known):
    """Of the step's results. Tensors of rank 0 must have the dtype of the other operands."""
    op, given = step["op"], [known[each] for each in step["inputs"] if isinstance(each, str)]
    if op in COMPARISONS:
        return dtypes.BOOL
    if op == "cast":
        return np.dtype(step["attrs"]["dtype"])
    if op in POSITIONS or (op in ("sum", "cumsum") and not dtypes.is_float(given[0])):
        return INT64
    return dtypes.promote(*(given[:1] if op == "gather" else given[op == "where" :]))


def array_of(tensor):
    """Of a tensor that has `data`, in a request or in a reply."""
    values = np.array(tensor["data"], float).reshape(tensor["shape"])
    return dtypes.round_to(values, np.dtype(tensor["dtype"]))


def tensor_of(array):
    data = array.astype(float if dtypes.is_float(array.dtype) else array.dtype).ravel().tolist()
    return {"dtype": array.dtype.name, "shape": list(array.shape), "data": data}


def output_names(request):
    return [each if isinstance(each, str) else each["name"] for each in request["outputs"]]


def evaluate(request):
    """The request's outputs."""
    values = {name: array_of(tensor).astype(float) for name, tensor in request["inputs"].items()}
    for step in request["ops"]:
        operands = [values[each] if isinstance(each, str) else each for each in step["inputs"]]
        values |= zip(step["outputs"], apply(step["op"], operands, step["attrs"]), strict=True)
    return [values[name] for name in output_names(request)]
