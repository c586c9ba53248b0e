import numpy as np
import pytest

from catalogue import layouts, selection
from catalogue.selection import top_k
from harness import dtypes
from harness.cases import Case, Expected, Laid


@pytest.mark.parametrize("dtype", dtypes.ALL, ids=str)
def test_awkward_rows(runner, full, dtype):
    usual = ("bool", "float64") if runner.device == "host64" else ("int8", "bfloat16")
    if not full and dtype.name not in usual:
        pytest.skip("without --full, the wave sizes share a few dtypes")
    runner.check_many(selection.cases(dtype))


def test_random_shapes_and_layouts(runner, full):
    for seed in range(runner.device == "host64", 120 if full else 4, 2):
        rng = np.random.default_rng(seed)
        shape = layouts.random_shape(rng, int(rng.integers(1, 4)), int(rng.choice([3000, 90000])))
        x = dtypes.random(rng, dtypes.ALL[rng.integers(13)], shape)
        axis = int(np.argmax(shape))
        k = round(shape[axis] ** rng.random())
        runner.check([top_k(Laid(x, layouts.random_layout(rng, x)), k, axis, seed % 3 > 0)])


def test_zeros_tie_and_keep_their_signs(runner):
    x = np.resize(np.array([-0.0, 0.0, -1.0], np.float32), 203)
    (_, values), (_, indices) = runner.check_in("dynamic", [top_k(x, 4)])[0]
    assert indices.tolist() == [0, 1, 3, 4]
    assert np.signbit(values).tolist() == [True, False, True, False]


def test_none_one_and_all(runner):
    x, one = np.array([[3, 1, 3], [0, 2, 5]], np.int32), np.array(2.5, np.float32)
    alone = [Expected(one, one.dtype), Expected(np.array(0), np.dtype("int64"))]
    runner.check([top_k(x, 0), top_k(x, 3), top_k(x[:0], 2), Case("top_k", [one], alone, {"k": 1})])


def test_refusals(runner):
    assert "k is 3, and the axis has only 2" in runner.error("top_k", [1, 2], k=3)
    assert "k >= 0" in runner.error("top_k", [1, 2], k=-1)
