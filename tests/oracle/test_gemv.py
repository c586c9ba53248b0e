"""The kernel for products of a very few rows."""

import dataclasses

import numpy as np
import pytest

from catalogue import contractions, persistent
from catalogue.contractions import F16, F32, matmul, tuned
from catalogue.reductions import rows
from harness import dtypes
from harness.cases import Case, Laid, as_request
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
    case = matmul(*(dtypes.random(rng, dtype, (count, k)) for count in (m, n)), transpose_b=True)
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


def after_norm(op, m, n, k, dtype, *affine):
    """The weights pick one element of the norm each, so the product has the norm's own bound."""
    rng = np.random.default_rng(k)
    x, *given = (dtypes.random(rng, dtype, shape) for shape in [(m, k), *[(k,)] * len(affine)])
    norm = rows(op, Laid(x, {"align": dtype.itemsize}) if k % 3 == 0 else x, -1, *given)
    picks, wanted = rng.integers(0, k, n), norm.expected[0]
    expected = dataclasses.replace(
        wanted, values=wanted.values[:, picks], atol=wanted.atol[:, picks]
    )
    norm.expected = [None]
    weights = np.eye(k, dtype=dtype)[picks]
    return Case("matmul", [(norm, 0), weights], [expected], {"transpose_b": True})


@pytest.mark.parametrize(
    "arguments",
    [
        ("rms_norm", 1, 300, 576, F16, "gain"),
        ("layer_norm", 1, 37, 1540, F32, "gain", "bias"),
        ("softmax", 1, 9, 2056, dtypes.BFLOAT16),
    ],
    ids=lambda arguments: arguments[0],
)
def test_the_norm_of_one_row_is_its_prologue(runner, kiln, arguments):
    case = after_norm(*arguments)
    assert len(names_of_kernels(kiln, case)) == 1
    runner.check([case])


@pytest.mark.parametrize(("m", "k"), [(2, 512), (1, 4104)])
def test_a_norm_of_more_keeps_its_kernel(kiln, m, k):
    assert len(names_of_kernels(kiln, after_norm("rms_norm", m, 9, k, F16))) == 2
