"""Seeded problems, as Kiln requests."""

import math
import random
from collections.abc import Callable
from typing import Any

Request = dict[str, Any]

ITEM_SIZES = {
    "uint8": 1,
    "int8": 1,
    "float16": 2,
    "bfloat16": 2,
    "float32": 4,
    "int32": 4,
    "float64": 8,
    "int64": 8,
}
FLOATS = [name for name in ITEM_SIZES if "float" in name]


def tensor(dtype: str, shape: list[int], **bounds: float) -> Request:
    return {"dtype": dtype, "shape": shape, "random": bounds}


def call(op: str, *inputs: Request, **attrs: Any) -> Request:
    return {"op": op, "inputs": list(inputs), "attrs": attrs}


def step(op: str, inputs: str, outputs: str, **attrs: Any) -> Request:
    """One operator of a graph. Spaces part the names."""
    return {"op": op, "inputs": inputs.split(), "attrs": attrs, "outputs": outputs.split()}


def odd_shape(rng: random.Random, rank: int, elements: float) -> list[int]:
    """The logarithm of the size, cut at random places: axes from 3 to millions long."""
    cuts = sorted(rng.random() for _ in range(rank - 1))
    spare = elements / 3**rank
    shape = [
        round(3 * spare ** (high - low)) | 1
        for low, high in zip([0, *cuts], [*cuts, 1], strict=True)
    ]
    longest = shape.index(max(shape))
    shape[longest] = max(round(shape[longest] * elements / math.prod(shape)) | 1, 3)
    return shape


def large_problem(seed: int) -> Request:
    """Its first input has from 128 to 256 MiB."""
    rng = random.Random(seed)
    kinds = [
        "add",
        "add_permuted",
        "transpose",
        "reverse",
        "concat",
        "gather",
        "sum",
        "max",
        "argmax",
        "variance",
        "softmax",
        "layer_norm",
    ]
    kind = kinds[seed % len(kinds)]
    dtype = rng.choice(
        FLOATS if kind in ("variance", "softmax", "layer_norm") else list(ITEM_SIZES)
    )
    rank = rng.randint(2 if kind in ("add_permuted", "transpose") else 1, 5)
    shape = odd_shape(rng, rank, 2 ** rng.uniform(27, 28) / ITEM_SIZES[dtype])
    x = tensor(dtype, shape)
    axis = rng.randrange(rank)
    axes = sorted(rng.sample(range(rank), rng.randint(1, rank)))
    order = list(range(rank))
    while rank > 1 and order == sorted(order):
        rng.shuffle(order)

    def permuted_sum() -> Request:
        steps = [
            {"op": "transpose", "inputs": ["b"], "attrs": {"axes": order}, "outputs": ["t"]},
            {"op": "add", "inputs": ["a", "t"], "outputs": ["y"]},
        ]
        return {"inputs": {"a": tensor(dtype, [shape[i] for i in order]), "b": x}, "ops": steps}

    def resized(extent: int) -> Request:
        return tensor(dtype, [*shape[:axis], extent, *shape[axis + 1 :]])

    makers: dict[str, Callable[[], Request]] = {
        "add": lambda: call("add", x, tensor(dtype, [rng.choice([1, extent]) for extent in shape])),
        "add_permuted": permuted_sum,
        "transpose": lambda: call("transpose", x, axes=order),
        "reverse": lambda: call("reverse", x, axes=axes),
        "concat": lambda: call("concat", x, resized(rng.randint(1, shape[axis]) | 1), axis=axis),
        "gather": lambda: call(
            "gather", x, tensor("int64", [shape[axis] // 2 | 1], low=0, high=shape[axis]), axis=axis
        ),
        "argmax": lambda: call("argmax", x, axis=axis),
        "softmax": lambda: call("softmax", x, axis=axis),
        "layer_norm": lambda: call("layer_norm", x, axis=axis),
    }
    return makers.get(kind, lambda: call(kind, x, axes=axes))()


def small_problems() -> list[Request]:
    """Common calls on 4,096 to a million elements."""
    requests = []
    for rows, length in [(16, 256), (128, 512), (1024, 1024)]:
        x, single = tensor("float16", [rows, length]), tensor("float32", [rows, length])
        requests += [
            call("add", x, x),
            call("add", single, tensor("float32", [length])),
            call("gelu", x),
            call("transpose", x, axes=[1, 0]),
            call("concat", x, x, axis=1),
            call("gather", x, tensor("int64", [rows], low=0, high=rows), axis=0),
            call("sum", single, axes=[0, 1]),
            call("sum", single, axes=[0]),
            call("sum", single, axes=[1]),
            call("argmax", x, axis=1),
            call("softmax", x, axis=1),
            call("layer_norm", x, axis=1),
            call(
                "max_pool",
                tensor("float16", [1, rows, 16, length // 16]),
                kernel=3,
                strides=2,
                pads=1,
            ),
        ]
    return requests


def dense_problems() -> list[Request]:
    """Products and convolutions. The first ten are the headline ones."""

    def product(m: int, n: int, k: int, dtype: str = "bfloat16", **attrs: Any) -> Request:
        return call(
            "matmul",
            tensor(dtype, [m, k]),
            tensor(dtype, [n, k]),
            transpose_b=True,
            **attrs,
        )

    def layer(
        channels: int,
        side: int,
        filters: int,
        kernel: int,
        strides: int = 1,
        groups: int = 1,
        batch: int = 64,
        axes: int = 2,
    ) -> Request:
        image = tensor("float16", [batch, *[side] * axes, channels])
        weight = tensor("float16", [filters, *[kernel] * axes, channels // groups])
        return call(
            "conv", image, weight, strides=strides, pads=kernel // 2, groups=groups, layout="nhwc"
        )

    def gradient(forward: Request, *shape: int) -> Request:
        g = tensor(forward["inputs"][0]["dtype"], list(shape))
        return call(forward["op"] + "_backward", g, *forward["inputs"], **forward["attrs"])

    def feed_forward(rows: int) -> Request:
        x, weight = product(rows, 3072, 768)["inputs"]
        return {
            "inputs": {"x": x, "w": weight, "b": tensor("bfloat16", [3072])},
            "ops": [
                step("matmul", "x w", "p", transpose_b=True),
                step("add", "p b", "s"),
                step("gelu", "s", "y", approximate="tanh"),
            ],
        }

    queries, keys = (tensor("bfloat16", [8, rows, 64]) for rows in (4, 2304))
    square = tensor("bfloat16", [4096, 4096])
    return [
        product(4096, 4096, 4096),
        product(8192, 8192, 8192),
        product(16, 4096, 4096),
        product(1, 11008, 4096),
        product(4097, 4097, 4097),
        feed_forward(8192),
        layer(3, 224, 64, 7, strides=2),
        layer(64, 56, 64, 3),
        layer(256, 14, 256, 3),
        layer(144, 56, 144, 3, groups=144),
        call("matmul", square, square),
        product(1024, 1024, 1024),
        product(128, 4096, 4096),
        call("matmul", tensor("float16", [256, 512, 64]), tensor("float16", [256, 64, 512])),
        product(4096, 4096, 4096, "float32"),
        product(4096, 4096, 4096, "float32", tf32=True),
        product(2048, 2048, 2048, "float64"),
        call(
            "conv",
            tensor("float16", [64, 128, 28, 28]),
            tensor("float16", [128, 128, 3, 3]),
            pads=1,
        ),
        gradient(layer(128, 28, 128, 3), 64, 28, 28, 128),
        gradient(layer(128, 56, 128, 3, strides=2), 64, 28, 28, 128),
        gradient(layer(144, 56, 144, 3, groups=144), 64, 56, 56, 144),
        product(8, 28672, 4096),
        call("matmul", queries, keys, transpose_b=True),
        *(product(rows, 2304, 768) for rows in (256, 2048, 8192)),
        *(feed_forward(rows) for rows in (256, 2048)),
        gradient(layer(512, 7, 512, 3), 64, 7, 7, 512),
        layer(24, 112, 24, 3),
        layer(320, 64, 320, 3, batch=4),
        layer(128, 512, 128, 3, batch=1),
        layer(64, 32, 64, 3, batch=4, axes=3),
    ]


def steps_of(request: Request) -> tuple[dict[str, Request], list[Request]]:
    """Either form of a request, as named inputs and a list of operators."""
    if "ops" in request:
        return request["inputs"], request["ops"]
    inputs = {str(number): each for number, each in enumerate(request["inputs"])}
    return inputs, [request | {"inputs": list(inputs), "outputs": ["y"]}]


def describe(request: Request) -> str:
    inputs, steps = steps_of(request)
    attrs = [f"{key}={value}" for step in steps for key, value in (step.get("attrs") or {}).items()]
    shapes = [str(each["shape"]) for each in inputs.values()]
    return " ".join(
        [
            "+".join(step["op"] for step in steps),
            *[each["dtype"] for each in inputs.values()][:1],
            *shapes,
            *attrs,
        ]
    )
