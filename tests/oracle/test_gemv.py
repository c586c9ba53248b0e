"""The kernel for products of a very few rows."""

import numpy as np
import pytest

from catalogue import contractions, persistent
from catalogue.contractions import F16, F32, matmul, tuned
from harness import dtypes
from harness.cases import Laid, as_request
from harness.tunables import explain

DTYPES = [dtypes.BFLOAT16, F32, F16]


def names_of_kernels(kiln, case, target="sm_90"):
    return [each["name"] for each in explain(kiln, [as_request([case])[0]], target)[0]["kernels"]]


def random_case(seed):
    """Its weights may have gaps between their rows, run backwards, or be misaligned."""
    rng = np.random.default_rng(seed)
    dtype, m = DTYPES[seed % 3], 1 + seed % 4
    width = 16 // dtype.itemsize
    n, k = int(rng.choice([2, 7, 40, 300])), width * int(rng.integers(32, 2048 // (1 + m // 2 * 3)))
    case = matmul(*(dtypes.random(rng, dtype, (rows, k)) for rows in (m, n)), transpose_b=True)
    pitch = int(rng.choice([k, k + width, k + 1, -k]))
    layout = {"strides": [pitch, 1], "align": int(rng.choice([16, 16, dtype.itemsize]))}
    weights = Laid(case.inputs[1], layout)
    contractions.at_random_places(rng, case).inputs[1] = weights
    return tuned(case, tile="gemv")


def test_random_shapes_and_layouts(runner, kiln, full):
    first = 3 if runner.device == "host64" else 0
    for seed in range(first, first + (48 if full else 3)):
        case = random_case(seed)
        assert "gemv" in names_of_kernels(kiln, case)[0], case
        runner.check([case])


@pytest.mark.parametrize(("m", "n", "k", "dtype"), [(1, 301, 264, F16), (3, 10, 1028, F32)])
def test_a_gated_layer_is_one_kernel(once, kiln, m, n, k, dtype):
    case = persistent.gated(m, n, k, dtype)
    assert ["gemv" in name for name in names_of_kernels(kiln, case)] == [True]
    once.check([case])


@pytest.mark.parametrize(
    ("m", "k", "transpose_b", "target", "is_taken"),
    [
        (1, 512, True, "sm_90", True),
        (4, 512, True, "sm_100", True),
        (5, 512, True, "sm_90", False),
        (1, 516, True, "sm_90", False),
        (1, 64, True, "sm_90", False),
        (1, 512, False, "sm_90", False),
        (1, 512, True, "sm_80", False),
    ],
)
def test_where_it_is_the_default(kiln, m, k, transpose_b, target, is_taken):
    case = contractions.edge_product(F16, (False, transpose_b), m=m, n=64, k=k)
    assert any("gemv" in name for name in names_of_kernels(kiln, case, target)) == is_taken
