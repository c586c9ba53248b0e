import numpy as np
import pytest

from catalogue import elementwise, gradients, randomness, reductions
from harness import dtypes
from harness.cases import Case, Expected, Laid


@pytest.mark.parametrize("dtype", dtypes.FLOATS, ids=str)
def test_unary_gradients(runner, dtype):
    runner.check_many(gradients.unary_cases(dtype))


@pytest.mark.parametrize("dtype", dtypes.FLOATS, ids=str)
def test_against_finite_differences(runner, full, dtype):
    if not full and dtype.name != ("float16" if runner.device == "host64" else "float64"):
        pytest.skip("one dtype for each wave size is enough without --full")
    runner.check_many(gradients.cases(dtype))


@pytest.mark.parametrize("dtype", dtypes.FLOATS[:2], ids=str)
def test_unary_gradients_on_every_finite_16_bit_value(runner, dtype):
    x = np.arange(2**16, dtype=np.uint16).view(dtype)
    x = x[np.isfinite(x)]
    g = np.ones_like(x)
    runner.check_many([each.case(g, x) for each in gradients.UNARY])


@pytest.mark.parametrize("derivative", gradients.UNARY, ids=lambda each: each.op)
def test_the_closed_forms_are_the_slopes_of_the_forward_oracles(derivative):
    x, distance = np.linspace(-7, 7, 300).astype(np.longdouble), 2.0**-20
    forward = [
        each
        for each in elementwise.UNARY
        if (f"{each.op}_backward", each.attrs) == (derivative.op, derivative.attrs)
    ]
    function = forward[0].function
    wanted = (function(x + distance) - function(x - distance)) / (2 * distance)
    known = np.isfinite(wanted)
    assert known.sum() > 10
    np.testing.assert_allclose(derivative.function(1, x)[known], wanted[known], 1e-6, 1e-9)


def test_softplus_far_out(runner):
    assert runner.data("softplus_backward", 1, [200.0, -200.0]) == [1, 0]


def test_rows_from_their_output(runner):
    x = dtypes.random(np.random.default_rng(0), np.dtype("float64"), (3, 5))
    for op in ("softmax", "log_softmax"):
        case = gradients.by_differences(lambda x, op=op: reductions.rows(op, x), x)
        case.inputs[1] = reductions.rows(op, x).expected[0].values.astype(x.dtype)
        case.attrs["from_output"] = True
        runner.check([case])


def test_dropout_from_its_mask(runner):
    g = np.arange(1, 41, dtype=np.float16)
    y, mask = randomness.dropout(g, 0.5, 1).expected
    runner.check([Case("dropout_backward", [g, mask.values], [y], {"from_output": True})])


def test_each_float_tensor_gets_a_gradient_of_its_own_dtype_and_shape(runner):
    g, a, b = (
        np.ones((2, 3), np.float32),
        np.full((2, 3), 2, np.float16),
        np.array([3, 5], np.float32),
    )
    runner.check(
        [
            Case(
                "multiply_backward",
                [g, Laid(a, {"strides": [1, 2]}), b],
                [Expected(g * b[:, None], a.dtype), Expected(np.full(2, 6), b.dtype)],
                {"axis": 0},
            ),
            Case("multiply_backward", [g, 7, a], [Expected(g * 7, a.dtype)]),
            Case("multiply_backward", [g, a.astype(int), a], [Expected(g * 2, a.dtype)]),
            Case(
                "add_backward",
                [g[:0], a[:0], a[0]],
                [Expected(a[:0], a.dtype), Expected(np.zeros(3), a.dtype)],
            ),
        ]
    )


def test_a_norms_gradient_reads_x_in_two_kernels(runner):
    x = dtypes.random(np.random.default_rng(0), dtypes.FLOAT32, (40, 64))
    assert (
        runner.check([gradients.row_gradient("layer_norm", x[::-1], x, x[0], x[1])])["launches"]
        == 2
    )


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "cause"),
    [
        ("sin_backward", [[1.0, 2.0], [1.0]], {}, "g: the shape [2] does not broadcast to [1]"),
        ("sin_backward", [[1.0], [1.0]], {"from_output": True}, "unknown attribute"),
        ("elu_backward", [1, [1.0]], {"from_output": True, "alpha": -1}, "the sign of x"),
        ("max_pool_backward", [1, [[[1.0, 2.0]]], [0]], {"kernel": 1}, "the result's shape"),
    ],
)
def test_refusals(runner, op, inputs, attrs, cause):
    assert cause in runner.error(op, *inputs, **attrs)
