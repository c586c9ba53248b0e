"""Graphs: how many kernels they take, and that fusing changes no result."""

import numpy as np
import pytest

from catalogue import movement
from harness.cases import Case, Expected
from harness.runner import load

F32 = np.dtype("float32")


class Value:
    """A value of a graph, with what NumPy makes of it in float64."""

    def __init__(self, operand, values):
        self.operand, self.values = operand, values

    @staticmethod
    def input(rng, *shape):
        x = rng.standard_normal(shape).astype(F32)
        return Value(x, x.astype(float))

    def then(self, op, values, *others, **attrs):
        inputs = [each.operand if isinstance(each, Value) else each for each in (self, *others)]
        return Value((Case(op, inputs, [None], attrs), 0), np.asarray(values))

    def wanted(self):
        case = self.operand[0]
        case.expected = [Expected(self.values, F32, atol=1e-4 * (1 + np.abs(self.values)))]
        return case


def softmax(x, axis):
    weights = np.exp(x - x.max(axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


def launches(runner, *outputs):
    return runner.check([output.wanted() for output in outputs])["launches"]


def test_add_then_rms_norm_is_one_launch_even_with_both_as_outputs(runner):
    rng = np.random.default_rng(0)
    x, residual, weight = Value.input(rng, 6, 256), Value.input(rng, 6, 256), Value.input(rng, 256)
    h = x.then("add", x.values + residual.values, residual)
    y = h.then(
        "rms_norm",
        h.values / np.sqrt((h.values**2).mean(-1, keepdims=True) + 1e-6) * weight.values,
        weight,
    )
    assert launches(runner, h, y) == 1


def test_transpose_add_cast_is_one_launch(runner):
    rng = np.random.default_rng(0)
    x, bias = Value.input(rng, 300, 200), Value.input(rng, 300)
    y = x.then("transpose", x.values.T).then("add", x.values.T + bias.values, bias)
    case = y.then("cast", y.values, dtype="f16").operand[0]
    case.expected = [Expected(y.values, np.dtype("float16"), 1, 1e-6)]
    assert runner.check([case])["launches"] == 1


def test_a_reduction_takes_a_prologue_an_epilogue_and_a_sibling(runner):
    rng = np.random.default_rng(0)
    x, shift = Value.input(rng, 5, 4, 90), Value.input(rng, 4, 1)
    squares = x.then("square", x.values**2)
    total = squares.then("sum", squares.values.sum((0, 2)), axes=[0, 2])
    column = total.then("reshape", total.values[:, None], shape=[4, 1])
    norm = column.then("add", column.values + shift.values, shift)
    assert launches(runner, norm, x.then("max", x.values.max((0, 2)), axes=[0, 2]), squares) == 1


def test_a_result_that_other_rows_read_is_not_fused(runner):
    x = Value.input(np.random.default_rng(0), 40, 40)
    total = x.then("sum", x.values.sum(1), axes=[1])
    assert launches(runner, x.then("subtract", x.values - total.values, total)) == 2


def test_views_of_a_concatenation_or_a_gather_cost_no_kernel(runner):
    rng = np.random.default_rng(0)
    a, b, picks = Value.input(rng, 4, 6), Value.input(rng, 4, 10), np.array([3, 0, 3, 1] * 4)
    joined = a.then("concat", np.hstack([a.values, b.values]), b, axis=1)
    taken = b.then("gather", b.values[:, picks], picks, axis=1)
    flipped = joined.then("reverse", joined.values[:, ::-1], axes=[1])
    y = flipped.then("multiply", flipped.values * taken.values, taken)
    assert launches(runner, y.then("reshape", y.values.ravel(), shape=[-1])) == 1


def test_a_users_function_fuses(runner):
    case = movement.custom_case()
    total = case.expected[0].values.sum()
    assert (
        runner.check([case, Case("sum", [(case, 0)], [Expected(total, np.dtype("float16"), 1)])])[
            "launches"
        ]
        == 1
    )


def test_more_operands_than_a_kernel_takes(runner):
    rng = np.random.default_rng(0)
    halves = [rng.standard_normal(5).astype(np.float16) for _ in range(600)]
    runner.check(
        [Case("add_n", halves, [Expected(np.sum(halves, 0, float), halves[0].dtype, 1, 1e-4)])]
    )
    x = Value.input(rng, 4, 4)
    for _ in range(16):  # Each step doubles the paths to the input.
        x = x.then("mean_n", (x.values + x.values.T) / 2, x.then("transpose", x.values.T))
    launches(runner, x)


def random_step(rng, values):
    x = values[-1] if rng.random() < 0.6 else values[rng.integers(len(values))]
    v = x.values
    if v.ndim == 0 or v.size > 5000:
        return x.then("tanh", np.tanh(v))
    axis = int(rng.integers(v.ndim))
    order = rng.permutation(v.ndim).tolist()
    picks = rng.integers(-v.shape[axis], v.shape[axis], 3)
    keep = bool(rng.integers(3))

    def fits(other):
        try:
            return np.prod(np.broadcast_shapes(v.shape, other.values.shape)) <= 5000
        except ValueError:
            return False

    partners = [each for each in values if fits(each)]
    other = partners[rng.integers(len(partners))]
    steps = [
        lambda: x.then("add", v + other.values, other),
        lambda: x.then("subtract", v - other.values, other),
        lambda: x.then("maximum", np.maximum(v, other.values), other),
        lambda: x.then("multiply", v * 0.5, 0.5),
        lambda: x.then("transpose", v.transpose(order), axes=order),
        lambda: x.then("reverse", np.flip(v, axis), axes=[axis]),
        lambda: x.then("reshape", v.reshape(-1, v.shape[axis]), shape=[-1, v.shape[axis]]),
        lambda: x.then(
            "slice",
            np.take(v, range(0, v.shape[axis], 2), axis),
            starts=[0],
            ends=[9999],
            steps=[2],
            axes=[axis],
        ),
        lambda: x.then("mean", v.mean(axis, keepdims=keep), axes=[axis], keepdims=keep),
        lambda: x.then("max", v.max(axis, keepdims=keep), axes=[axis], keepdims=keep),
        lambda: x.then("softmax", softmax(v, axis), axis=axis),
        lambda: x.then("concat", np.concatenate([v, v], axis), x, axis=axis),
        lambda: x.then("gather", np.take(v, picks, axis), picks, axis=axis),
    ]
    return steps[rng.integers(len(steps))]()


def unfused(runner, operand):
    """Runs each operator as a request of its own."""
    if not isinstance(operand, tuple):
        return operand
    case = operand[0]
    if not hasattr(case, "alone"):
        inputs = [unfused(runner, each) for each in case.inputs]
        inputs = [
            {"dtype": x.dtype.name, "shape": x.shape, "data": x.ravel().tolist()}
            if isinstance(x, np.ndarray)
            else x
            for x in inputs
        ]
        path = runner.folder / "alone.npy"
        reply = runner.reply(
            {"op": case.op, "inputs": inputs, "attrs": case.attrs, "outputs": [{"file": str(path)}]}
        )
        assert "error" not in reply, reply
        case.alone = load(path)
    return case.alone


@pytest.mark.parametrize("part", range(4))
def test_random_graphs_agree_with_numpy_and_with_their_unfused_steps(runner, full, part):
    for seed in range(part, 120 if full else 8, 4):
        rng = np.random.default_rng(seed)
        extents = rng.choice([1, 3, 8, 8], 3)
        values = [Value.input(rng, *extents), Value.input(rng, *extents[1:])]
        for _ in range(9):
            values.append(random_step(rng, values))
        outputs = [values[-1], *(value for value in values[2:-1] if rng.random() < 0.25)]
        launches(runner, *outputs)
        outputs[0].wanted().expected[0].check(
            unfused(runner, outputs[0].operand), f"seed {seed}, unfused"
        )
