"""The attention operator."""

import numpy as np
import pytest

from catalogue import attention as catalogue
from catalogue.attention import BF16, F16, F32, F64, attention, tensors, tuned, with_lengths
from harness.cases import Case, Expected, as_request
from harness.command import target_of
from harness.tunables import explain

BOTH = ("exact", "dynamic")
DTYPES = [F16, BF16, F16, F32, BF16, F16, F64]


def tiles_of(kiln, case, target):
    return explain(kiln, [as_request([case])[0]], target)[0]["dials"][0]["options"]


@pytest.mark.amd
@pytest.mark.parametrize("part", range(14))
def test_random_calls(runner, kiln, full, part):
    is_real = runner.device in ("cuda", "hip")
    if not (full or is_real) and part % 2 == (runner.device in ("host", "gfx942")):
        pytest.skip("without --full, the wave sizes share the seeds")
    for seed in range(part, 420 if full else 140 if is_real else 14, 14):
        case = catalogue.random_case(seed, DTYPES[seed % 7], 700 if is_real else 100)
        # The host takes its model of the matrix instructions only when it is told to.
        tiles = tiles_of(kiln, case, target_of(runner.device))
        models = [tile for tile in tiles if not tile.startswith("fma")]
        if runner.device.startswith("host") and models and seed % 4 < 2:
            case = tuned(case, tile=models[0])
        runner.check([case]) if full or is_real else runner.check_in(BOTH[seed // 2 % 2], [case])


@pytest.mark.parametrize("path", catalogue.path_cases())
def test_paths(runner, path):
    runner.check(catalogue.path_cases()[path])


@pytest.mark.parametrize("make", [catalogue.prefill, catalogue.decode])
def test_a_row_depends_on_no_other_sequence(once, make):
    case = make(BF16)
    *floats, lengths = case.inputs
    changed = [np.concatenate([x[:1], x[1:] * x.dtype.type(-3)]) for x in floats]
    shorter = attention(*changed, np.r_[lengths[:1], lengths[1:] // 2], **case.attrs)
    results = [once.check_in("dynamic", [each])[0][0][1] for each in (case, case, shorter)]
    assert len({each[0].tobytes() for each in results}) == 1


@pytest.mark.parametrize("queries", [1, 70])
def test_rows_with_no_key_and_rows_with_nan(once, queries):
    q, k, v = tensors(np.random.default_rng(3), F16, 4, 1, 1, queries, 70, 16)
    bias = np.zeros((4, 1, 1, 70), F32)
    bias[0], bias[1, ..., 3], bias[2, ..., 66] = -np.inf, np.nan, np.inf
    # As much as PyTorch's models subtract to mask a key. The rest of the score is lost in it.
    bias[3] = np.finfo(F32).min
    wanted = np.full(q.shape, np.nan)
    wanted[0], wanted[3] = 0, v[3].astype(F64).mean(1)
    v[0] = np.nan
    once.check_in("dynamic", [Case("attention", [q, k, v, bias], [Expected(wanted, F16, 1, 1e-6)])])


def test_keys_that_all_the_sequences_share(once):
    q, k, v = tensors(np.random.default_rng(6), BF16, 3, 2, 2, 40, 50, 16)
    shared = [Case("broadcast_to", [x[:1]], [None], {"shape": x.shape}) for x in (k, v)]
    case = attention(q, *(np.broadcast_to(x[:1], x.shape) for x in (k, v)))
    case.inputs[1:] = [(each, 0) for each in shared]
    once.check_in("dynamic", [case])


def test_a_shared_bias_with_odd_rows_is_copied_for_staging(once, kiln):
    rng = np.random.default_rng(7)
    inputs = tensors(rng, F16, 8, 8, 8, 257, 257, 8)
    case = attention(*inputs, rng.standard_normal((8, 257, 257)).astype(F16))
    copy, kernel = explain(kiln, [as_request([case])[0]], "sm_90")[0]["kernels"]
    assert "copy" in copy["name"]
    assert "StagedTensor<f16" in kernel["source"]
    if once.device == "cuda":
        once.check([case])


def test_many_splits(once):
    case = catalogue.decode(F16, 2100, 8)
    once.check_in("dynamic", [case])


def test_a_range_of_lengths_takes_few_kernels(kiln):
    def kernels(queries, keys):
        inputs = [
            some(1, heads, each, 128, dtype="bf16")
            for heads, each in zip((32, 8, 8), (queries, keys, keys), strict=False)
        ]
        return {"op": "attention", "inputs": inputs, "attrs": {"causal": True}}

    lengths = [*range(1, 300, 3), *range(300, 20000, 197)]
    for requests in ([kernels(n, n) for n in lengths], [kernels(1, n) for n in lengths]):
        plans = explain(kiln, requests, "sm_90")
        assert len({kernel["source"] for plan in plans for kernel in plan["kernels"]}) <= 32


def test_empty_tensors_and_mixed_dtypes(once):
    rng = np.random.default_rng(4)
    q, k, v = tensors(rng, F32, 1, 2, 1, 3, 5, 4)
    shapes = [(0, 3, 5, 4, 4), (1, 0, 5, 4, 4), (1, 3, 0, 4, 4), (1, 3, 5, 0, 4), (1, 3, 5, 4, 0)]
    empty = [attention(*tensors(rng, F32, batch, 2, 1, *rest)) for batch, *rest in shapes]
    once.check_in("dynamic", [*empty, attention(q.astype(F16), k, v.astype(BF16))])


@pytest.mark.parametrize("target", ["sm_90", "gfx942"])
def test_a_cache_in_any_order_is_read_where_it_lies(kiln, target):
    for queries in (1, 100):
        inputs = tensors(np.random.default_rng(5), BF16, 2, 4, 2, queries, 300, 64)
        q, k, v, lengths = with_lengths(inputs, np.array([7, 200]))
        for order in [(0, 2, 1, 3), (2, 0, 1, 3), (0, 1, 3, 2)]:
            case = attention(q, *(catalogue.in_order(x, order) for x in (k, v)), lengths)
            kernels = explain(kiln, [as_request([case])[0]], target)[0]["kernels"]
            assert all("attention" in kernel["name"] for kernel in kernels)


def some(*shape, dtype="float32"):
    return {"dtype": dtype, "shape": shape, "random": {}}


Q = some(2, 4, 3, 8)
K = some(2, 2, 5, 8)


@pytest.mark.parametrize(
    ("inputs", "attrs", "cause"),
    [
        ([some(4, 3, 8), K, K], {}, "each must be [batch, heads, positions, d]"),
        ([some(1, 4, 3, 8), K, K], {}, "one batch"),
        ([some(2, 4, 3, 7), K, K], {}, "q and k must have one d"),
        ([Q, K, some(2, 2, 6, 8)], {}, "the same heads and keys"),
        ([some(2, 3, 3, 8), K, K], {}, "the key heads must divide the heads"),
        ([Q, K, some(2, 2, 5, 257)], {}, "a d of 257 is past the limit of 256"),
        ([Q, K, some(2, 2, 5, 8, dtype="int8")], {}, "must be floats, not int8"),
        ([Q, K, K, some(3, 4)], {}, "the bias is [3, 4], which does not broadcast to [2, 4, 3, 5]"),
        ([Q, K, K, [1, 2, 3]], {}, "lengths is [3], which does not broadcast to [2]"),
        ([Q, K, K, [True], [False]], {}, "it takes one mask"),
        ([Q, K, K, [5, 6]], {}, "the length 6 is not from 0 to 5"),
        ([Q, K, K, [-1, 2]], {}, "the length -1 is not from 0 to 5"),
        ([Q, K, K], {"window": 0}, "a window of 1 or more"),
        ([Q, K, K], {"softcap": 0}, "softcap above 0"),
    ],
)
def test_refusals(once, inputs, attrs, cause):
    assert cause in once.error("attention", *inputs, **attrs)


@pytest.mark.parametrize("more", [{}, {"causal": True, "window": 90}], ids=["mask", "window"])
def test_a_few_queries_read_no_key_after_their_masks_last(once, more):
    """For a large cache. A NaN in a value that was read would reach the result."""
    rng = np.random.default_rng(4)
    keys, ends = 2**12, np.array([0, 1, 77, 300])
    inputs = tensors(rng, F32, 4, 2, 1, 2, keys, 128)
    past = np.arange(keys) >= ends[:, None, None, None]
    mask = ~past & (rng.random((4, 1, 2, keys)) < 0.7)
    case = attention(*inputs, mask, *([np.array([9, 9, 99, 99])] if more else []), **more)
    case.inputs[2] = np.where(past.mT, np.float32("nan"), inputs[2])
    once.check([case])
