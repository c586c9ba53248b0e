import numpy as np
import pytest

from catalogue import everything, layouts
from harness import dtypes
from harness.cases import Case, Expected, Laid

BOTH = ("exact", "dynamic")


@pytest.mark.parametrize("path", everything.path_cases())
def test_every_kernel_path(runner, path, thorough):
    if runner.device == "host64" and not thorough:
        pytest.skip("the host's second wave size is left to --thorough")
    runner.check(everything.path_cases()[path], BOTH)


def test_random_shapes_strides_and_offsets(runner, full):
    for seed in range(300 if full else 24):
        runner.check([layouts.random_case(seed)], [BOTH[seed % 2]])


def test_random_transposes_and_reversals(runner, full):
    for seed in range(100 if full else 8):
        rng = np.random.default_rng(seed)
        x = dtypes.random(
            rng, dtypes.ALL[seed * 5 % 13], layouts.random_shape(rng, seed % 8 + 1, 20000)
        )
        order = rng.permutation(x.ndim).tolist()
        axes = [axis - x.ndim for axis in order if rng.random() < 0.5]
        laid = Laid(x, layouts.random_layout(rng, x))
        turned = Case("transpose", [laid], [Expected(x.transpose(order), x.dtype)], {"axes": order})
        flipped = Case("reverse", [laid], [Expected(np.flip(x, axes), x.dtype)], {"axes": axes})
        runner.check([turned, flipped], [BOTH[seed % 2]])


@pytest.mark.parametrize("length", [0, 1, 7, 8, 9, 2047, 2048, 2049, 70001])
def test_lengths_around_a_pack_and_a_block(runner, length):
    x = dtypes.random(np.random.default_rng(length), np.dtype("int16"), length)
    runner.check([Case("add", [x, 3], [Expected(x + np.int16(3), x.dtype)])])


def test_an_empty_axis_anywhere(runner):
    for shape in [(0, 3), (3, 0), (2, 0, 4)]:
        x = np.zeros(shape, np.float32)
        assert runner.check([Case("transpose", [x], [Expected(x.T, x.dtype)])])["launches"] == 0


def test_in_place(runner):
    x = {"dtype": "int32", "data": list(range(1000)), "strides": [-2]}
    reply = runner.reply({"op": "multiply", "inputs": [x, 3], "outputs": [{"in_place": 0}]})
    assert reply["outputs"][0]["data"] == list(range(0, 3000, 3))
    reply = runner.reply({"op": "reverse", "inputs": [x], "outputs": [{"in_place": 0}]})
    assert "overlaps input 0" in reply["error"]["message"]


def test_paddles_axis(runner):
    a, b = np.arange(24).reshape(2, 3, 4), np.array([100, 200, 300])
    runner.check([Case("add", [a, b], [Expected(a + b[:, None], a.dtype)], {"axis": 1})])
