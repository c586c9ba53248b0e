"""The kernels for convolutions in narrow groups, for tiny matrices and for broadcast rows."""

import dataclasses

import numpy as np
import pytest

from catalogue import thin
from catalogue.contractions import F16, F32, Layer, linear, tuned
from harness import dtypes
from harness.cases import Case, as_request
from harness.tunables import explain

HALVES = [F16, dtypes.BFLOAT16]


def seeds(thorough, full, most):
    return range(most if full else most // 8 if thorough else 1)


@pytest.mark.parametrize("part", range(2))
def test_narrow_groups(once, thorough, full, part):
    for seed in seeds(thorough, full, 40):
        for case in thin.random_grouped(2 * seed + part, HALVES[seed // 5 % 2], "grouped"):
            once.check([case])


@pytest.mark.parametrize("tile", ["direct", "phases"])
def test_narrow_groups_without_mma(runner, thorough, full, tile):
    if not thorough:
        pytest.skip("the test of NaNs takes these paths too")
    for seed in seeds(thorough, full, 24):
        for case in thin.random_grouped(seed, F32, tile):
            runner.check([case])


@pytest.mark.parametrize("tile", ["grouped", "direct", "phases"])
def test_an_infinity_stays_in_its_group_and_its_windows(once, tile):
    layer = Layer("conv", (10, 10), (3, 3), (2, 2), 1, 5, strides=2, pads=1, layout="nhwc")
    rng = np.random.default_rng(0)
    _, w, x = (dtypes.random(rng, F16, shape) for shape in layer.shapes)
    x[0, 3, 2, 4] = np.inf
    with np.errstate(invalid="ignore"):
        expected = linear(lambda w, x: layer.laid(layer.solve(None, w, x)), [w, x], F16)
    assert np.count_nonzero(~np.isfinite(expected.values)) == 2 * 3 * 3
    attrs = {"strides": 2, "pads": 1, "output_padding": 1, "groups": 5, "layout": "nhwc"}
    case = Case("conv_transpose", [layer.laid(x), layer.laid(w)], [expected], attrs)
    once.check([tuned(case, tile=tile)])


def test_a_filters_gradient_leaves_out_the_windows_that_do_not_exist(once):
    """Only the last tap meets the last pixel, though a tile reaches beyond the image."""
    layer = Layer("conv", (7, 9), (3, 3), (1, 1), 2, 8, layout="nhwc")
    rng = np.random.default_rng(0)
    x, w, g = (dtypes.random(rng, F16, shape) for shape in layer.shapes)
    x[0, 1, -1, -1] = np.inf
    expected = linear(lambda x, g: layer.laid(layer.solve(x, None, g)), [x, g], F16)
    assert np.count_nonzero(~np.isfinite(expected.values)) == 1
    inputs = [layer.laid(each) for each in (g, x, w)]
    case = Case("conv_backward", inputs, [None, expected], {"groups": 8, "layout": "nhwc"})
    once.check([tuned(case, tile="grouped", run=4, shares=1)])


@pytest.mark.parametrize(("layout", "strides"), [("nhwc", 1), ("nchw", 2)])
def test_one_narrow_group(once, layout, strides):
    layer = Layer("conv", (10, 14), (3, 3), (24, 16), strides=strides, pads=1, layout=layout)
    for case in thin.each_alone(layer.cases(np.random.default_rng(0), F16), tile="grouped"):
        once.check([case])


def test_a_block_that_loads_its_next_tile_meanwhile(once):
    layer = Layer("conv", (9, 21), (3, 3), (16, 8), 3, 2, strides=2, pads=1, layout="nhwc")
    forward, _ = layer.cases(np.random.default_rng(0), F16)
    once.check([tuned(forward, tile="grouped", run=2, stages=2, shares=1)])


def test_tiny_matrices(runner, thorough, full):
    kinds = [F16, F32, dtypes.BFLOAT16, np.dtype("float64"), np.dtype("int16")]
    for seed in seeds(thorough, full, 64):
        seed += runner.device == "host64"
        runner.check([thin.random_tiny_matrices(seed, kinds[seed % 5])])


def test_broadcast_rows(once, thorough):
    once.check([thin.distances(F16, 3, 107, 211, 16)])
    for features, band in [(1, 2), (3, 16), (30, 8), (128, 4)] * thorough:
        case = thin.distances(F32, 2, 1651, 20, features)
        once.check([dataclasses.replace(case, tuning={"reduce.packs": band})])


@pytest.mark.parametrize(
    ("path", "kernels"),
    [
        ("a convolution in narrow groups", ["contract_grouped"]),
        ("all the phases of a stride at once", ["contract_grouped"]),
        ("the gradient of a filter in narrow groups", ["contract_grouped_gradient", "reduce"]),
        ("a batch of tiny matrices", ["contract_batched"]),
        ("pairwise distances", ["outer"]),
    ],
)
def test_each_is_the_default(kiln, path, kernels):
    case = dataclasses.replace(thin.path_cases()[path][0], tuning={})
    found = explain(kiln, [as_request([case])[0]], "sm_90")[0]["kernels"]
    for kernel, name in zip(found, kernels, strict=True):
        assert kernel["name"].startswith(f"kiln_{name}_")


@pytest.mark.parametrize(
    ("channels", "filters", "taps", "tile"),
    [(24, 24, 3, "grouped"), (3, 64, 3, "gathered"), (3, 64, 7, "unfolded")],
)
def test_the_default_follows_the_channels(kiln, channels, filters, taps, tile):
    shapes = [32, 96, 96, channels], [filters, taps, taps, channels]
    inputs = [{"dtype": "f16", "shape": shape} for shape in shapes]
    request = {"op": "conv", "inputs": inputs, "attrs": {"pads": taps // 2, "layout": "nhwc"}}
    assert explain(kiln, [request], "sm_90")[0]["dials"][0]["chosen"] == tile
