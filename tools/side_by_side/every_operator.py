"""A large problem for each operator and gradient that PyTorch has too."""

import math
import random
from typing import Any

from problems import ITEM_SIZES, Request, call, tensor

UNARY = """abs negative square cube reciprocal exp expm1 sin cos tan sinh cosh tanh erf relu relu_n
leaky_relu elu selu gelu sigmoid log_sigmoid hard_sigmoid hard_swish hard_tanh hard_shrink
soft_shrink silu mish softplus softsign"""
POSITIVE = "sqrt rsqrt log log1p logit"
BINARY = "add subtract multiply divide remainder fmod maximum minimum fmax fmin atan2"
UNARY_STEPS = "sign ceil floor round trunc isnan isinf isfinite logical_not replace_nan copy"
BINARY_STEPS = """floor_divide trunc_divide heaviside equal not_equal less less_equal greater
greater_equal logical_and logical_or logical_xor"""

#: Gradients that need no more of their float inputs than the shapes.
LINEAR = """add subtract negative scale where add_n mean_n broadcast_to gather sum mean avg_pool
dropout"""


def with_gradient(request: Request, g: Request) -> list[Request]:
    return [request, call(f"{request['op']}_backward", g, *request["inputs"], **request["attrs"])]


def elementwise(dtype: str, size: int) -> list[Request]:
    x, unit = tensor(dtype, [size]), tensor(dtype, [size], low=0.01, high=0.99)
    smooth = [
        *(call(op, x) for op in UNARY.split()),
        *(call(op, unit) for op in POSITIVE.split()),
        *(call(op, x, x) for op in BINARY.split()),
        *(call(f"{op}_n", x, x, x) for op in ("add", "mean", "maximum", "minimum")),
        call("pow", unit, x),
        call("where", tensor("bool", [size]), x, x),
        call("gelu", x, approximate="tanh"),
        call("clip", x, min=-1, max=1),
        call("scale", x, scale=3),
        call("threshold", x, threshold=0, value=1),
    ]
    return [
        *(each for request in smooth for each in with_gradient(request, x)),
        *(call(op, x) for op in UNARY_STEPS.split()),
        *(call(op, x, x) for op in BINARY_STEPS.split()),
        call("cast", x, dtype="float16"),
    ]


def boxes(dtype: str, count: int) -> Request:
    rng = random.Random(0)
    corners = [(rng.uniform(0, 1000), rng.uniform(0, 1000)) for _ in range(count)]
    data = [[x, y, x + rng.uniform(10, 200), y + rng.uniform(10, 200)] for x, y in corners]
    return {"dtype": dtype, "shape": [count, 4], "data": data}


def others(dtype: str, batch: int, side: int) -> list[Request]:
    rows, length = batch * side, 64 * side
    size = rows * length

    def some(*shape: int) -> Request:
        return tensor(dtype, list(shape))

    x, row, column, flat = some(rows, length), some(length), some(rows), some(size)
    image, pooled = some(batch, side, side, side), some(batch, side, side // 2, side // 2)
    picks = tensor("int64", [size // 256], low=0, high=size // 256)
    table, bits = some(size // 256, 256), tensor("int32", [size])
    window: dict[str, Any] = {"kernel": 3, "strides": 2, "pads": 1}
    made: dict[str, Any] = {"shape": [rows, length], "dtype": dtype}
    channels = [tensor(dtype.replace("bfloat16", "float32"), [side], low=0.5, high=2)] * 4
    smooth = [
        (call("prelu", image, some(side, 1, 1)), image),
        (call("broadcast_to", row, shape=[rows, length]), x),
        (call("glu", x), some(rows, length // 2)),
        (call("gather", table, picks, axis=0), table),
        *((call(op, x, axes=[1]), column) for op in ("sum", "mean")),
        *((call(op, x, axis=1), x) for op in ("softmax", "log_softmax")),
        (call("layer_norm", x, row, row, axis=1), x),
        (call("rms_norm", x, row), x),
        (call("lp_norm", x, p=1), some(1)),
        (call("cosine_embedding_loss", x, x, tensor("int64", [rows], low=-1, high=2)), some()),
        *((call(op, image, **window), pooled) for op in ("max_pool", "avg_pool")),
        *(
            (call("batch_norm", image, *channels, training=training, layout=layout), image)
            for training in (True, False)
            for layout in ("nchw", "nhwc")
        ),
        (call("dropout", x), x),
    ]
    requests = [
        *(each for request, g in smooth for each in with_gradient(request, g)),
        call("transpose", x, axes=[1, 0]),
        call("slice", x, starts=[1, 3], ends=[rows, length]),
        call("reverse", x, axes=[1]),
        call("split", x, axis=1, parts=2),
        *(call(op, x, x, axis=1) for op in ("concat", "stack")),
        call("sparse_to_dense", picks, table, rows=size // 256),
        *(call(op, value=1, **made) for op in ("full", "diagonal_fill")),
        *(call(f"random_{op}", **made) for op in ("uniform", "normal", "xavier", "msra")),
        call("arange", stop=size, dtype=dtype),
        *(call(op, x, axes=[1]) for op in ("prod", "max", "min", "any", "all", "variance")),
        *(call(op, x, axis=1) for op in ("argmax", "argmin", "cumsum")),
        *(call("cumsum", each, axis=0) for each in (flat, x)),
        call("im2col", image, **window),
        call("col2im", some(batch, 9 * side, side * side // 4), shape=[side, side], **window),
        *(call(op, each) for op in ("sort", "argsort") for each in (flat, x, table)),
    ]
    if dtype == "bfloat16":
        return requests
    runs = tensor("int32", [size], low=0, high=2)
    return [
        *requests,
        *(call(f"bitwise_{op}", bits, bits) for op in ("and", "or", "xor")),
        call("bitwise_not", bits),
        call("one_hot", tensor("int64", [rows], low=0, high=length), depth=length, dtype="int64"),
        call("random_int", shape=[size], dtype="int64", max=999),
        *(
            call(op, runs, size=size * 51 // 100 + 64)
            for op in ("unique_consecutive", "run_length_encode")
        ),
        *(
            call("nms", boxes(dtype, count), some(count), threshold=0.5, size=count)
            for count in (8 * batch, 80 * batch)
        ),
    ]


def large_problems() -> list[Request]:
    """Most inputs have 2^26 elements."""
    return [
        request
        for dtype in ("float32", "bfloat16")
        for request in elementwise(dtype, 2**26) + others(dtype, 256, 64)
    ]


def unread_bytes(request: Request) -> int:
    """Of the inputs that a gradient does not need, which the floor must not count."""
    if request.get("op") not in [f"{op}_backward" for op in LINEAR.split()]:
        return 0
    floats = [x for x in request["inputs"][1:] if "float" in x["dtype"]]
    return sum(math.prod(x["shape"]) * ITEM_SIZES[x["dtype"]] for x in floats)
