"""Padding and resizing."""

import numpy as np
import pytest

from catalogue import gradients, layouts, resampling
from catalogue.resampling import pad, resize
from harness import dtypes
from harness.cases import Case, Expected, Laid, as_request
from harness.tunables import explain

BOTH = ("exact", "dynamic")


@pytest.mark.parametrize("dtype", dtypes.ALL, ids=str)
def test_operators(runner, full, dtype):
    if not full and dtype.name not in (["bool"] if runner.device == "host64" else ["float64"]):
        pytest.skip("the paths' cases have the other floats")
    runner.check_many(resampling.cases(dtype))


@pytest.mark.parametrize("part", range(2))
def test_random_layouts(runner, full, part):
    for seed in range(part + 2 * (runner.device == "host64"), 400 if full else 12, 4):
        rng = np.random.default_rng(seed)
        shape = layouts.random_shape(rng, int(rng.choice([1, 2, 3, 4, 4, 4, 5])), 3000)
        x = dtypes.random(rng, np.dtype(rng.choice(["uint8", *dtypes.FLOATS])), shape)
        laid = Laid(x, layouts.random_layout(rng, x)) if rng.random() < 0.5 else x
        case = resampling.random_case(rng, x, laid)
        if rng.random() < 0.3:
            case.output_layout = layouts.random_layout(rng, case.expected[0].values)
            case.output_layout["align"] = 16
        if case.op == "resize":
            case.tuning = {"map.lines": str(rng.choice([4, 8, 16, 32]))}
        for each in resampling.with_gradients(rng, [case]):
            runner.check([each], [BOTH[seed // 4 % 2]])


def test_the_gradients_oracle_is_the_slope_of_the_forward_one():
    x = dtypes.random(np.random.default_rng(0), np.dtype("float64"), (1, 1, 3, 4))
    for make in [
        *(lambda x, m=m: pad(x, [0, 0, 2, -1, 0, 0, 1, 3], m) for m in resampling.PAD_MODES),
        *(lambda x, m=m: resize(x, [7, 3], m) for m in resampling.RESIZE_MODES),
    ]:
        closed = resampling.gradient(np.random.default_rng(0), make(x)).expected[0].values
        gradients.by_differences(make, x).expected[0].check(closed.astype(x.dtype), "the oracle")


@pytest.mark.parametrize("mode", resampling.RESIZE_MODES)
def test_the_oracle_of_resize_is_pytorchs(mode):
    torch = pytest.importorskip("torch")
    rng = np.random.default_rng(0)
    name = {"nearest": mode, "linear": "bilinear", "cubic": "bicubic"}[mode]
    for _ in range(200):
        x = rng.standard_normal((1, 2, *rng.integers(1, 60, 2)))
        x = x.astype(np.float32) if mode == "nearest" else x
        sizes, corners = rng.integers(1, 130, 2).tolist(), mode != "nearest" and rng.random() < 0.5
        theirs = torch.nn.functional.interpolate(
            torch.tensor(x), sizes, None, name, corners or None
        )
        ours = resize(x, sizes, mode, corners).expected[0].values
        np.testing.assert_allclose(ours.astype(float), theirs, atol=1e-12)


def test_a_nan_reaches_only_the_outputs_that_have_it_for_a_tap(runner):
    x = np.ones((1, 1, 6, 8), np.float32)
    x[0, 0, 1, 1], x[0, 0, 4, 7] = np.nan, np.inf
    runner.check([resize(x, [12, 16], "linear"), resize(x, [8, 11], "cubic")])


def test_weights_are_right_at_the_end_of_a_long_axis(runner):
    x = dtypes.random(np.random.default_rng(0), dtypes.FLOAT32, (1, 1, 70001))
    case = resize(x, [99991], "linear")
    case.expected[0].atol = 1e-6  # A position in float32 would be off by 1e-2.
    runner.check([case])


def test_what_follows_shares_the_kernel(runner):
    x = np.arange(48, dtype=np.float32).reshape(1, 2, 4, 6)
    padded, doubled = pad(x, [0, 0, 2, 3] * 2, "reflect"), resize(x, [8, 12])
    total = padded.expected[0].values + doubled.expected[0].values
    padded.expected = doubled.expected = [None]
    added = Case("add", [(padded, 0), (doubled, 0)], [None])
    turned = Case("transpose", [(added, 0)], [None], {"axes": [0, 3, 2, 1]})
    attrs = {"starts": [-2, 1], "ends": [0, 8], "axes": [1, 2], "steps": [-3, 1]}
    cut = Case("slice", [(turned, 0)], [None], attrs)
    wanted = -total.transpose(0, 3, 2, 1)[:, -2:0:-3, 1:]
    assert (
        runner.check([Case("negative", [(cut, 0)], [Expected(wanted, x.dtype)])])["launches"] == 1
    )


def test_a_temporary_that_is_resized_lies_as_the_result_does(runner, kiln):
    x = np.random.default_rng(0).integers(-9, 9, (2, 16, 5, 6)).astype(np.float32)
    case = resize(np.maximum(x, 0), [10, 12], "linear")
    case.inputs = [(Case("relu", [x], [None]), 0)]
    case.output_layout = {"strides": [1920, 1, 192, 16]}
    runner.check([case])
    (plan,) = explain(kiln, [as_request([case])[0]], "sm_90")
    assert "Varying" not in plan["kernels"][-1]["source"]  # So a pack is adjacent channels.


def test_empty_tensors_and_axes_of_one(runner):
    rng = np.random.default_rng(0)
    none, dot = np.zeros((0, 2, 3), np.float32), np.array([[[2.5], [-1]]], np.float32)
    cases = [
        pad(none, [1, 0, 0, 1, 0, 1], value=3),
        pad(none, [0, 1, 1, 0, 0, 0], "reflect"),
        pad(dot, [0, -1, 2, 0, -1, 0], "edge"),
        pad(np.array(1.5, np.float32), []),
        resize(none, [5], "linear"),
        resize(dot, [4], "cubic"),
        resize(dot, [1], "linear", align_corners=True, layout="nhwc"),
    ]
    runner.check(resampling.with_gradients(rng, cases))


@pytest.mark.parametrize(
    ("op", "x", "attrs", "cause"),
    [
        ("pad", [1, 2], {"pads": [1]}, "a start and an end for each of 1 axes"),
        ("pad", [1, 2], {"pads": [2, 0], "mode": "reflect"}, "shorter than its axis of 2"),
        ("pad", [1, 2], {"pads": [-2, -1]}, "cut more than an axis of 2"),
        ("pad", [], {"pads": [1, 0], "mode": "edge"}, "no edge"),
        ("pad", [1], {"pads": [2**63 - 1, 2**63 - 1]}, "past the limit"),
        ("pad", {"dtype": "int8", "data": [1]}, {"pads": [1, 0], "value": 300}, "300"),
        ("resize", [1.0], {"sizes": [2]}, "1 to 3 spatial axes"),
        ("resize", [[[1.0]]], {"sizes": [2, 2]}, "one for each spatial axis"),
        ("resize", [[[1.0]]], {"sizes": [-1]}, "must not be negative"),
        ("resize", [[[]]], {"sizes": [2]}, "an axis of 0"),
        ("resize", [[[1.0, 2.0]]], {"sizes": [2**62 + 1]}, "past the limit"),
        ("resize", [[[1.0]]], {"sizes": [2], "align_corners": True}, "linear or cubic"),
    ],
)
def test_refusals(runner, op, x, attrs, cause):
    assert cause in runner.error(op, x, **attrs)
