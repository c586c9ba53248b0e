"""Problems that between them have every tunable, on each path that it turns, in awkward shapes."""

import functools

import numpy as np

from catalogue import (
    attention,
    attention_gradients,
    gradients,
    indexed,
    movement,
    order,
    quantised,
    randomness,
    resampling,
)
from catalogue.contractions import Layer, edge_product, matmul
from catalogue.reductions import plain, position, rows
from harness import dtypes
from harness.cases import Case, Expected, Laid

F16, F32 = np.dtype("float16"), dtypes.FLOAT32


def some(dtype, *shape, **layout):
    x = dtypes.random(np.random.default_rng(shape), np.dtype(dtype), shape)
    return Laid(x, layout) if layout else x


def plus_three(operand):
    x = operand.array
    return Case("add", [operand, 3], [Expected(x + x.dtype.type(3), x.dtype)])


def statistics(x, axis):
    return [plain("sum", x, [axis]), plain("variance", x, [axis]), position("argmax", x, axis)]


def narrowed_transpose(x):
    """Whose output is so much narrower than its input that its rows shift."""
    turned = Case("transpose", [x], [None])
    return [Case("less", [(turned, 0), 0], [Expected(x.T < 0, dtypes.BOOL)])]


def layer(dtype, *geometry, **more):
    return Layer("conv", *geometry, **more).cases(np.random.default_rng(0), np.dtype(dtype))


def only_output(case, number):
    case.expected = [each if i == number else None for i, each in enumerate(case.expected)]
    return [case]


@functools.cache
def few_problems():
    """Enough to have every tunable."""
    rng = np.random.default_rng(9)
    return {
        "a misaligned map with a ragged end": [plus_three(some("int16", 70001, align=2))],
        "shifted rows of tiles": [movement.transpose(some("int8", 3, 391, 157), [0, 2, 1])],
        "swaths of a resized image": [
            resampling.resize(some("float16", 2, 3, 37, 21), [50, 47], "linear")
        ],
        "sums of ragged rows": statistics(some("float32", 5, 1001, align=4), 1),
        "columns on chip": [rows("softmax", some("float32", 100, 37), 0)],
        "padded windows": [
            movement.pool(
                "max_pool", some("float16", 2, 3, 21, 19), [3, 2], [2, 1], [1] * 4, indices=True
            )
        ],
        "pooling backward": [
            gradients.max_pool_gradient(
                rng, some("float32", 2, 3, 21, 19), [3, 3], [2, 2], [1] * 4, saved=True
            )
        ],
        "scans of rows shorter than a pack": [order.cumsum(some("float32", 2, 3), 1)],
        "scans of ragged rows": [order.cumsum(some("float32", 5, 777, align=4), 1)],
        "scans with look-back": [order.cumsum(some("float32", 3, 9001), 1)],
        "runs over many blocks": order.runs(order.repetitive(rng, np.dtype("int16"), 20001))[1:],
        "a sort in passes": order.sorts(some("uint8", 2, 7001))[1:],
        "a product with parts of tiles": [edge_product(F16, m=40, n=72, k=136)],
        "streamed weights": [quantised.Maker().layer(2, 12, 64, 8, F32, kind="int8")],
        "attention for one query": [attention.decode(F32, 70, 16)],
        "attention's gradient": [attention_gradients.of_forward(attention.prefill(F32, 20, 40, 8))],
        "a depthwise convolution": layer(F32, (12,), (3,), (1, 1), 2, 5, pads=1)[:1],
    }


@functools.cache
def problems():
    rng = np.random.default_rng(10)
    picks = rng.integers(-50, 50, 999)
    return few_problems() | {
        "a map shorter than a pack": [plus_three(some("int8", 3, align=1))],
        "a map of strided rows": [plus_three(some("int16", 301, 67, strides=[-70, 1]))],
        "gathered rows": [movement.gather(some("float16", 50, 24), picks, 0)],
        "joined pieces": [movement.concat([some("float32", 501, n) for n in (3, 1, 5)], 1)],
        "lookups": [indexed.find(np.arange(40), picks)],
        "random numbers": [randomness.dropout(some("float16", 33, 1027), 0.5, 1)],
        "tiles of whole packs": [movement.transpose(some("float16", 3, 136, 200), [0, 2, 1])],
        "tiles of odd extents": [movement.transpose(some("float64", 131, 259, align=8), [1, 0])],
        "tiles of three columns": [movement.transpose(some("int8", 50001, 3), [1, 0])],
        "tiles of three rows": [movement.transpose(some("float16", 3, 30001), [1, 0])],
        "tiles that fill shared memory": narrowed_transpose(some("float64", 10241, 2)),
        "sums of rows shorter than a pack": statistics(some("float16", 1001, 3), 1),
        "sums of short rows": statistics(some("float32", 301, 12), 1),
        "streamed rows": statistics(some("float32", 257, 5001), 1),
        "a row split among blocks": statistics(some("float16", 2, 400003, align=2), 1),
        "sums of columns": statistics(some("float64", 50, 301), 0),
        "columns split among blocks": statistics(some("float16", 70001, 3), 0),
        "bands of columns": statistics(some("float16", 2, 3001, 360), 1),
        "sums over several axes": [plain("mean", some("float16", 9, 5, 7, 24), [0, 2, 3])],
        "short rows on chip": [rows("softmax", some("float16", 301, 3))],
        "ragged rows in registers": [rows("layer_norm", some("float16", 33, 131, align=2))],
        "rows in shared memory": [rows("softmax", some("float16", 3, 40011))],
        "columns in shared memory": [rows("softmax", some("float16", 1500, 35), 0)],
        "rows too long to hold": [rows("layer_norm", some("float32", 2, 190001))],
        "wide windows": [
            movement.pool("avg_pool", some("float32", 4, 48, 48, 64), [2, 2], layout="nhwc")
        ],
        "large windows": [movement.pool("avg_pool", some("float32", 1, 2, 9, 70), [5, 60], [2, 5])],
        "folded columns": indexed.unfoldings(
            rng, some("float32", 2, 3, 200), [70], [1], [5, 2], [1]
        )[1:],
        **{
            f"scans of {length} {dtype}": [order.cumsum(some(dtype, 7, length), 1)]
            for dtype in ("int8", "float16", "float64")
            for length in (2, 15, 64, 1030, 2049)
        },
        "a scan of several groups of tiles": [order.cumsum(some("float32", 2_200_003))],
        "a few runs": order.runs(some("bool", 3), 5)[1:],
        "runs of wide elements": order.runs(order.repetitive(rng, np.dtype("float64"), 5001))[1:],
        "a sort of wide keys": order.sorts(some("float64", 2, 4099, align=8), 1, True)[1:],
        "sums by index": [indexed.sparse_to_dense(np.resize(picks, 7001), some("int32", 7001), 50)],
        "a product of K-major operands": [edge_product(dtypes.BFLOAT16)],
        "a product of MN-major operands": [edge_product(F16, (True, False))],
        "4-bit weights": [quantised.Maker().layer(9, 70, 1152, 64, F16, zero="packed")],
        "a product in TF32": [edge_product(F32, (True, False), True, k=72)],
        "a product in float32": [edge_product(F32, k=72)],
        "a product in float64": [edge_product(np.dtype("float64"), (True, False), k=40)],
        "a product of odd extents": [matmul(some(F16, 2, 33, 67, align=2), some(F16, 67, 131))],
        "a product whose k is less than a pack": [matmul(some("int8", 70, 3), some("int8", 3, 5))],
        "a product with a vector": [matmul(some(F32, 37, 3, 301), some(F32, 37, 301, 1))],
        "attention for many queries": [attention.prefill(F16, 150, 300, 72)],
        "attention's gradient over many tiles": [
            attention_gradients.of_forward(attention.prefill(F16, 150, 300, 72))
        ],
        "attention with a staged bias": [attention.with_everything(dtypes.BFLOAT16)],
        "a strided convolution": layer(F32, (17, 20), (3, 5), (3, 8), strides=2, pads=2)[:1],
        "channels last, depthwise": layer(
            F16, (5, 70), (3, 3), (1, 1), 1, 16, pads=1, layout="nhwc"
        )[:1],
        **{
            f"windows as an operand of the {result}": only_output(
                layer(F16, (9, 8), (3, 3), (16, 24), pads=1, layout="nhwc")[call], output
            )
            for result, call, output in [("responses", 0, 0), ("image", 1, 0), ("filter", 1, 1)]
        },
    }
