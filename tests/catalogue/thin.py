"""Seeded problems for the kernels of narrow groups, tiny matrices and broadcast rows."""

import dataclasses

import numpy as np

from catalogue.contractions import F16, F32, Layer, at_random_places, matmul, tuned
from catalogue.reductions import accumulated
from harness import dtypes
from harness.cases import Case

#: A group's channels of the image, and of the responses.
WIDTHS = [(1, 1), (4, 4), (8, 8), (1, 2), (16, 16), (2, 2), (24, 24), (3, 5), (20, 12), (32, 8)]


def each_alone(cases, **options):
    """Each contraction of a layer in a request of its own, so that a tuning reaches it."""
    forward, backward = cases
    parts = [
        [each if i == part else None for i, each in enumerate(backward.expected)]
        for part in range(2)
    ]
    alone = [forward, *(dataclasses.replace(backward, expected=part) for part in parts)]
    return [tuned(case, **options) for case in alone]


def random_grouped(seed, dtype, tile):
    rng = np.random.default_rng(seed)
    rank, channels = int(rng.choice([1, 2, 2])), WIDTHS[seed % len(WIDTHS)]
    kernel, dilations = rng.choice([1, 2, 3, 3, 5], rank), rng.choice([1, 1, 1, 2], rank)
    layer = Layer(
        str(rng.choice(["conv", "conv", "conv_transpose"])),
        tuple((kernel - 1) * dilations + rng.integers(2, 20 if rank == 2 else 90, rank)),
        tuple(kernel),
        channels,
        int(rng.integers(1, 4)),
        int(rng.integers(2, 3 + 40 // max(channels))),
        rng.choice([1, 1, 2, 2, 3], rank),
        rng.integers(0, 3, 2 * rank),
        dilations,
        str(rng.choice(["nchw", "nhwc", "nhwc"])),
    )
    cases = layer.cases(rng, dtype, bool(rng.integers(2)))
    # With one share, a block takes all the tiles of its slab.
    walk = {"shares": 1, "stages": 1 + seed // 3 % 2} if tile == "grouped" and seed % 3 == 0 else {}
    return each_alone([at_random_places(rng, case) for case in cases], tile=tile, **walk)


def random_tiny_matrices(seed, dtype):
    rng = np.random.default_rng(seed)
    m, n, k = (int(rng.choice([1, 3, 4, 8, 16, 32, *rng.integers(2, 33, 3)])) for _ in range(3))
    batch = [int(rng.integers(2, 150))] if seed % 3 else [3, int(rng.integers(2, 30))]
    turned = [bool(rng.integers(2)) for _ in range(2)]
    a, b = (
        dtypes.random(rng, dtype, (*batch, *matrix[:: -1 if turn else 1]))
        for matrix, turn in zip([(m, k), (k, n)], turned, strict=True)
    )
    return tuned(at_random_places(rng, matmul(a, b, *turned)), tile="batched")


def distances(dtype, planes, points, centres, features):
    rng = np.random.default_rng(features)
    a = dtypes.random(rng, dtype, (planes, points, 1, features))
    b = dtypes.random(rng, dtype, (planes, 1, centres, features))
    difference = Case("subtract", [a, b], [None]), 0
    squares = Case("multiply", [difference, difference], [None]), 0
    sums = np.square(a.astype(np.float64) - b.astype(np.float64)).sum(-1)
    return Case("sum", [squares], [accumulated(sums, dtype, sums)], {"axes": [3]})


def path_cases():
    rng = np.random.default_rng(9)
    strided = Layer("conv", (10, 12), (3, 3), (4, 4), 2, 6, strides=2, pads=1, layout="nhwc")
    forward, image, weight = each_alone(strided.cases(rng, F16), tile="grouped")
    tiny = matmul(dtypes.random(rng, F16, (301, 3, 6)), dtypes.random(rng, F16, (301, 6, 5)))
    return {
        "a convolution in narrow groups": [forward],
        "all the phases of a stride at once": [image],
        "the gradient of a filter in narrow groups": [weight],
        "a batch of tiny matrices": [tiny],
        "pairwise distances": [distances(F32, 1, 301, 220, 6)],
    }


def huge(op, *shapes, **attrs):
    inputs = [{"dtype": "f16", "shape": shape} for shape in shapes]
    return {"op": op, "inputs": inputs, "attrs": attrs}


IMAGES = [2**13, 56, 56, 128]
HUGE = [
    huge("conv_backward", IMAGES, IMAGES, [128, 3, 3, 4], groups=32, pads=1, layout="nhwc"),
    huge("matmul", [2**28 + 1, 3, 3], [2**28 + 1, 3, 3]),
]
