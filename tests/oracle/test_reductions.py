import numpy as np
import pytest

from catalogue import reductions
from catalogue.reductions import plain, position, rows
from harness import dtypes
from harness.cases import Case, Expected

BOTH = ("exact", "dynamic")


@pytest.mark.parametrize("dtype", dtypes.ALL, ids=str)
def test_operators(runner, dtype):
    runner.check_many(reductions.cases(dtype))


@pytest.mark.parametrize("part", range(4))
def test_random_axes_and_layouts(runner, full, part):
    for seed in range(part, 280 if full else 28, 4):
        runner.check([reductions.random_case(seed)], [BOTH[seed // 14 % 2]])


def test_the_float16_mean_of_70000_ones(runner):
    for shape, axis in [((70000,), 0), ((70000, 2), 0), ((2, 70000), 1)]:
        case = plain("mean", np.ones(shape, np.float16), [axis])
        case.expected[0].ulps = case.expected[0].atol = 0
        runner.check([case])


def test_variance_does_not_cancel(runner):
    x = (1e4 + np.random.default_rng(0).standard_normal((3, 50000))).astype(np.float32)
    runner.check(
        [
            Case(
                "variance",
                [x],
                [Expected(x.astype(float).var(1), x.dtype, atol=1e-3)],
                {"axes": [1]},
            )
        ]
    )


def test_an_address_changes_no_bit(runner):
    def results(op, align):
        x = {"dtype": "f32", "shape": [3, 5001], "random": {}, "align": align}
        return runner.data(op, x, **({"axes": [1]} if op == "sum" else {}))

    for op in ("sum", "softmax"):
        assert results(op, 4) == results(op, 16)


def test_empty_and_single_elements(runner):
    empty, one = np.zeros((3, 0), np.float32), np.array(2.5, np.float32)
    runner.check(
        [plain(op, empty, [1]) for op in ("sum", "mean", "prod", "any", "all", "variance")]
    )
    runner.check(
        [
            plain("max", empty, []),
            plain("variance", one),
            plain("sum", one),
            position("argmax", one),
        ]
    )
    runner.check(
        [
            rows("softmax", np.ones((3, 1), np.float32)),
            Case("softmax", [empty], [Expected(empty, empty.dtype)]),
        ]
    )
    assert "no maximum" in runner.error("max", [[]], axes=[1])
    assert "no position" in runner.error("argmin", [])


def test_a_row_operator_in_place(runner):
    x = {"dtype": "f32", "shape": [5, 333], "random": {}}
    reply = runner.reply({"op": "softmax", "inputs": [x], "outputs": [{"in_place": 0}]})
    assert reply["outputs"][0]["data"] == runner.data("softmax", x)
