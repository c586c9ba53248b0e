"""Products that reach each part of sm_90's persistent kernel, and the two for a few channels."""

import dataclasses

import numpy as np

from catalogue.contractions import F16, F32, I8, Layer, edge_product, matmul, tuned
from harness import dtypes
from harness.cases import Case, Expected

#: Each arrangement of consumers, and each cluster. No width is a power of two, nor divides 264.
CONFIGURATIONS = [
    {"tile": "wgmma 128x144", "cluster": "2x1x1"},
    {"tile": "wgmma 192x96", "cluster": "1x2x1", "shares": 2},
    {"tile": "wgmma 256x80", "cluster": "1x1x2"},
    {"tile": "wgmma 64x48", "cluster": "1x1x4"},
    {"tile": "ping-pong 128x144", "cluster": "1x1x1"},
    {"tile": "ping-pong 64x48", "cluster": "2x1x1", "shares": 3},
]


def some(dtype, *shape):
    return dtypes.random(np.random.default_rng(shape), np.dtype(dtype), shape)


def configured(case, options):
    return tuned(case, **{"shares": 1} | options)


def then(case, op, function, *inputs, slope=1):
    """An operator on a case's result, which magnifies its error by at most `slope`."""
    first = case.expected[0]
    values = function(first.values, *map(dtypes.widen, inputs))
    return Case(op, [(case, 0), *inputs], [Expected(values, first.dtype, 1, slope * first.atol)])


def with_every_kind_of_input(product):
    """One for each column, one for each row and one for each element."""
    m, n = product.expected[0].values.shape
    dtype = product.expected[0].dtype
    scales = np.random.default_rng(0).uniform(0.5, 1, (m, 1)).astype(dtype)
    scaled = then(then(product, "add", np.add, some(dtype, n)), "multiply", np.multiply, scales)
    # The sums in between have float32's rounding.
    scaled.expected[0].atol = scaled.expected[0].atol + 1e-6 * np.abs(scaled.expected[0].values)
    return then(scaled, "add", np.add, some(dtype, m, n))


def gated(m, n, k, dtype=F16):
    """Of integers, whose products are exact in any order and in 16 bits."""
    rng = np.random.default_rng(3)
    x, gate, up = (rng.integers(-1, 2, (rows, k)).astype(dtype) for rows in (m, n, n))
    first, second = (matmul(x, each, transpose_b=True) for each in (gate, up))
    wanted = np.maximum(first.expected[0].values, 0) * second.expected[0].values
    active = Case("relu", [(first, 0)], [None])
    return Case("multiply", [(active, 0), (second, 0)], [Expected(wanted, dtype)])


def float8_product(dtype, m=136, n=264, k=656):
    """wgmma sums a k tile of float8 in about 14 bits, so the bound is TF32's."""
    case = edge_product(dtype, m=m, n=n, k=k)
    expected = case.expected[0]
    return dataclasses.replace(
        case, expected=[dataclasses.replace(expected, atol=512 * expected.atol)]
    )


def channels_last(layer):
    """The call and its gradient."""
    return dataclasses.replace(layer, layout="nhwc").cases(np.random.default_rng(5), F16)


#: Large enough for TMA's im2col mode.
WINDOWS = {
    "one axis": Layer("conv", (2200,), (4,), (64, 64), batch=1, strides=2, pads=(3, 0)),
    "two axes": Layer("conv", (23, 26), (3, 2), (64, 64), pads=(1, 0, 2, 1), dilations=(1, 2)),
    "strides": Layer("conv", (46, 48), (3, 3), (64, 64), strides=2, pads=1),
    "three axes": Layer("conv", (5, 11, 10), (2, 3, 3), (64, 64), pads=1),
    "groups": Layer("conv", (17, 16), (3, 3), (64, 64), groups=2, pads=1),
    "a stride beyond the kernel": Layer("conv", (46, 48), (1, 1), (64, 64), strides=2),
    "transposed": Layer("conv_transpose", (2400,), (8,), (32, 64), strides=4, pads=2),
}


def few_channels(tile, strides):
    forward, backward = channels_last(
        Layer("conv", (19, 22), (5, 4), (3, 24), strides=strides, pads=2)
    )
    backward.expected = [None, backward.expected[1], None]
    return [tuned(forward, tile=tile), tuned(backward, tile=tile)]


def path_cases():
    narrow = {"tile": "wgmma 128x256", "shares": 1}
    return {
        "ping-pong with multicast, and each kind of input": [
            configured(
                with_every_kind_of_input(edge_product(F16)), CONFIGURATIONS[5] | {"shares": 1}
            )
        ],
        "a cluster along k": [configured(edge_product(F16, (True, False)), CONFIGURATIONS[2])],
        "two products in one kernel": [gated(40, 96, 128)],
        "int8 on wgmma": [
            tuned(
                matmul(some(I8, 72, 144), some(I8, 40, 144), False, True, whole_sums=True), **narrow
            )
        ],
        "TF32 on wgmma": [tuned(edge_product(F32, tf32=True, m=72, n=40, k=72), **narrow)],
        "a few channels, gathered": few_channels("gathered", 2)[:1],
        "a few channels, unfolded": few_channels("unfolded", 2)[:1],
        "a few channels' filters, unfolded": few_channels("unfolded", 1)[1:],
    }
