"""The gradient of attention."""

import dataclasses

import numpy as np
import pytest

from catalogue import attention
from catalogue import attention_gradients as catalogue
from catalogue.attention import BF16, F16, F32, tensors
from catalogue.attention_gradients import backward, of_forward, random_g, tuned
from harness.cases import Case, as_request
from harness.command import target_of
from harness.tunables import explain

BOTH = ("exact", "dynamic")
DTYPES = [F16, BF16, F16, F32, BF16, F16, attention.F64]


def plan_of(kiln, case, target):
    return explain(kiln, [as_request([case])[0]], target)[0]


def with_another_atom(kiln, case, target):
    """sm_90 has two kinds of kernel, and the host a model of the matrix instructions."""
    tuning = {}
    for dial in plan_of(kiln, case, target)["dials"]:
        others = [each for each in dial["options"] if each.split()[0] != dial["chosen"].split()[0]]
        if others and "_tile" in dial["name"]:
            tuning[dial["name"]] = others[0]
    return dataclasses.replace(case, tuning=tuning)


def gradients_of(runner, case):
    return [found for _, found in runner.check_in("dynamic", [case])[0]]


@pytest.mark.amd
@pytest.mark.parametrize("part", range(14))
def test_random_calls(runner, kiln, full, part):
    is_real = runner.device in ("cuda", "hip")
    if not (full or is_real) and part % 4 != (runner.device in ("host", "gfx942")):
        pytest.skip("without --full, each wave size takes a few of the seeds")
    for seed in range(part, 280 if full else 42 if is_real else 14, 14):
        case = catalogue.random_case(seed, DTYPES[seed % 7], 500 if is_real else 100)
        if seed % 8 < (2 if is_real else 5):
            case = with_another_atom(kiln, case, target_of(runner.device))
        runner.check([case]) if full or is_real else runner.check_in(BOTH[seed // 4 % 2], [case])


@pytest.mark.parametrize("d", [40, 128, 256])
def test_more_work_tiles_than_blocks(runner, d):
    if runner.device not in ("cuda", "hip"):
        pytest.skip("only a GPU has persistent blocks")
    runner.check([catalogue.many_work_tiles(d)])


def test_a_sequence_depends_on_no_other_and_gets_zeros_past_its_length(once):
    case = tuned(of_forward(attention.prefill(BF16)), splits=2)
    *floats, lengths = case.inputs
    changed = [np.concatenate([x[:1], x[1:] * x.dtype.type(-3)]) for x in floats]
    other = tuned(backward(*changed, np.r_[lengths[:1], lengths[1:] // 2], **case.attrs), splits=2)
    results = [gradients_of(once, each) for each in (case, case, other)]
    for of_input in zip(*results, strict=True):
        assert len({each[0].tobytes() for each in of_input}) == 1
    assert not any(each[1, :, lengths[1] :].any() for each in results[0][1:])


def test_rows_with_no_key_and_rows_with_the_least_bias(once):
    rng = np.random.default_rng(3)
    q, k, v = tensors(rng, F16, 2, 1, 1, 70, 70, 16)
    g = random_g(rng, [q, k, v])
    bias = np.full((2, 1, 1, 70), -np.inf, F32)
    # As much as PyTorch's models subtract to mask a key. All keys then weigh the same.
    bias[1] = np.finfo(F32).min
    wanted = backward(g, q, k, v, bias).expected
    wanted = [dataclasses.replace(each, atol=np.where(each.values, 0.004, 0)) for each in wanted]
    v[0] = np.nan
    once.check_in("dynamic", [Case("attention_backward", [g, q, k, v, bias], wanted)])


def test_a_large_mean_of_the_values_costs_no_accuracy(once):
    """It changes dP by the same for every key, so it is no part of dq or dk."""
    rng = np.random.default_rng(6)
    q, k, v = tensors(rng, BF16, 1, 1, 1, 20, 400, 16)
    g, v = random_g(rng, [q, k, v]), np.round(2 * v.astype(F32))
    wanted = backward(g, q, k, v.astype(BF16)).expected
    inputs = [g, q, k, (v + 200).astype(BF16)]
    once.check_in("dynamic", [Case("attention_backward", inputs, wanted)])


def test_a_bias_that_many_heads_share(once):
    """It is large enough for a block to sum over both heads, and over two of the sequences."""
    rng = np.random.default_rng(7)
    q, k, v = tensors(rng, F32, 3, 2, 1, 1030, 1020, 1)
    bias = rng.standard_normal((1030, 1020)).astype(F32)
    case = backward(random_g(rng, [q, k, v]), q, k, v, bias, causal=True, window=9)
    once.check_in("dynamic", [case])


def test_empty_tensors_and_mixed_dtypes(once):
    rng = np.random.default_rng(4)
    q, k, v = tensors(rng, F16, 1, 2, 1, 3, 5, 4)
    shapes = [(0, 3, 5, 4, 4), (1, 0, 5, 4, 4), (1, 3, 0, 4, 4), (1, 3, 5, 0, 4), (1, 3, 5, 4, 0)]
    empty = [tensors(rng, F32, batch, 2, 1, *rest) for batch, *rest in shapes]
    cases = [backward(random_g(rng, inputs), *inputs) for inputs in empty]
    mixed = backward(random_g(rng, [q, k, v]).astype(F32), q, k.astype(BF16), v)
    once.check_in("dynamic", [*cases, mixed])


@pytest.mark.parametrize(("wanted", "passes"), [(0, 1), (2, 2), (3, 2)])
def test_only_the_passes_that_are_read_run(kiln, wanted, passes):
    inputs = tensors(np.random.default_rng(5), BF16, 1, 2, 2, 40, 40, 16)
    case = of_forward(attention.attention(*inputs, np.zeros((2, 40, 40), BF16)))
    case.expected = [each if i == wanted else None for i, each in enumerate(case.expected)]
    assert len(plan_of(kiln, case, "sm_90")["kernels"]) == passes
