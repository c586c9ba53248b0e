"""logsumexp and cross_entropy."""

import numpy as np
import pytest

from catalogue import gradients, layouts, likelihood
from catalogue.likelihood import cross_entropy, cross_entropy_gradient, logsumexp
from harness import dtypes
from harness.cases import Case, Expected, Laid, as_request
from harness.tunables import explain


@pytest.mark.parametrize("dtype", dtypes.ALL, ids=str)
def test_operators(runner, full, dtype):
    if not full and dtype.name != ("float16" if runner.device == "host64" else "float64"):
        pytest.skip("one dtype for each wave size is enough without --full")
    runner.check_many(likelihood.cases(dtype))


def test_gradients_at_infinities_and_nans(runner):
    x, labels = likelihood.special_rows(np.random.default_rng(0), dtypes.FLOAT32)
    g = np.arange(1, 9, dtype=np.float32)
    shares = np.exp(x - likelihood.log_total(x.astype(float), 1)) * g[:, None]
    expected = Expected(shares, x.dtype, 1, 1e-5 * np.nan_to_num(shares))
    runner.check(
        [cross_entropy_gradient(g, x, labels), gradients.backward(logsumexp(x, [1]), g, [expected])]
    )


def test_random_shapes_and_layouts(runner, full):
    for seed in range(runner.device == "host64", 80 if full else 2, 2):
        rng = np.random.default_rng(seed)
        shape = layouts.random_shape(rng, int(rng.integers(1, 5)), int(rng.choice([300, 200000])))
        x = dtypes.random(rng, dtypes.FLOATS[rng.integers(4)], shape)
        laid = Laid(x, layouts.random_layout(rng, x))
        labels = np.asarray(rng.integers(0, shape[-1], shape[:-1]))
        axes = [axis for axis in range(x.ndim) if rng.random() < 0.5]
        runner.check([logsumexp(laid, axes), cross_entropy(laid, labels, 0)])


def test_empty_and_single_elements(runner):
    empty, one = np.zeros((3, 0), np.float32), np.array([[2.5], [np.inf]], np.float32)
    none = np.zeros(0, np.int64)
    runner.check(
        [
            logsumexp(empty, [1]),
            logsumexp(one, [1]),
            cross_entropy(empty.T, none),
            cross_entropy(one, np.zeros(2, np.uint64)),
        ]
    )


def test_a_loss_is_one_sweep_with_what_computes_its_logits(kiln):
    x, labels = np.zeros((512, 32000), np.float16), np.zeros(512, np.int64)
    widened = Case("cast", [x], [None], {"dtype": "float32"})
    loss = Case("cross_entropy", [(widened, 0), labels], [Expected(labels, dtypes.FLOAT32)])
    (plan,) = explain(kiln, [as_request([loss])[0]], "sm_90")
    assert [kernel["source"].count("sweep(") for kernel in plan["kernels"]] == [1]


@pytest.mark.parametrize(
    ("op", "inputs", "cause"),
    [
        ("cross_entropy", [[[1.0, 2.0]], [2]], "the index 2 is out of range for an axis of 2"),
        ("cross_entropy", [[[1.0, 2.0]], [2**32]], f"the index {2**32} is out of range"),
        ("cross_entropy_backward", [1, [[1.0, 2.0]], [-3]], "the index -3 is out of range"),
        ("cross_entropy", [[[1.0, 2.0]], [0, 1]], "logits of [1, 2] need labels of [1], not [2]"),
        ("cross_entropy", [[[1.0, 2.0]], [0.5]], "integers"),
        ("cross_entropy", [1.0, 0], "an axis of classes"),
    ],
)
def test_refusals(once, op, inputs, cause):
    assert cause in once.error(op, *inputs)
