"""Attention that a graph spells out becomes the attention kernel, with the graph's values."""

import numpy as np
import pytest
from spelled_attention import VARIANTS, Shape

from catalogue import spelled_attention as catalogue
from catalogue.attention import BF16, F16, F32, F64, Oracle, attention
from catalogue.spelled_attention import INF, SPELLINGS, Layer, given, wanted
from catalogue.tiny_networks import with_data
from harness.cases import as_request
from harness.interpreter import array_of, evaluate, softmax
from harness.runner import load
from harness.tunables import explain

DTYPES = [F16, BF16, F32, F16, F64]


def kernels_of(kiln, *cases):
    return explain(kiln, [as_request(cases)[0]], "sm_90")[0]["kernels"]


def is_one_kernel(kiln, case):
    """With its merge, where the keys are split."""
    names = [kernel["name"] for kernel in kernels_of(kiln, case)]
    return len([name for name in names if not name.startswith("kiln_attention_merge")]) == 1


def after_the_pass(kiln, case):
    options = "--after", "fuse-attention", "--target", "sm_90"
    return kiln("explain", "-", *options, stdin=as_request([case])[0]).stdout


def skip_most(runner, full, number):
    """A compile for the host takes a second, so without --full the wave sizes share the cases."""
    if not full and runner.device.startswith("host") and number % 4 != (runner.device == "host"):
        pytest.skip("without --full, only some of the cases run on the host")


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_spelling_is_one_kernel(kiln, name):
    for dtype in (BF16, F32):
        assert is_one_kernel(kiln, wanted(SPELLINGS[name](dtype), dtype)), dtype


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_spelling_keeps_its_values(runner, full, name):
    number = list(SPELLINGS).index(name)
    skip_most(runner, full, number)
    for dtype in DTYPES[1:] if full else [DTYPES[number % 5]]:
        runner.check_in("dynamic", [wanted(SPELLINGS[name](dtype), dtype)])


@pytest.mark.parametrize("part", range(12))
def test_random_score_functions(runner, kiln, full, part):
    skip_most(runner, full, part)
    for seed in range(part, 240 if full else 12, 12):
        dtype = DTYPES[seed % 5]
        case = wanted(catalogue.random_spelling(seed, dtype), dtype)
        assert "opaque" in after_the_pass(kiln, case), seed
        runner.check_in("dynamic", [case])


@pytest.mark.parametrize("part", range(8))
def test_random_views_between_the_steps(runner, full, part):
    skip_most(runner, full, part)
    for seed in range(part, 160 if full else 8, 8):
        runner.check_in("dynamic", [wanted(catalogue.random_arrangement(seed, F32), F32)])


@pytest.mark.parametrize("name", catalogue.BANDS)
def test_a_band_leaves_no_test_in_the_score_function(kiln, name):
    text = after_the_pass(kiln, wanted(SPELLINGS[name](F16), F16))
    assert any(f"{bound} = " in text for bound in ("start", "end", "lowest", "highest"))
    assert "bool" not in text and "iota" not in text


@pytest.mark.parametrize("dtype", [BF16, F32])
@pytest.mark.parametrize("key_heads", [4, 2, 1])
def test_a_scaled_product_has_the_operators_kernel(kiln, dtype, key_heads):
    a = Layer(dtype, key_heads=key_heads, queries=300, keys=300, d=64)
    k = a.repeated(a.k)
    own = kernels_of(kiln, attention(*a.arrays))[0]["source"]
    for scores in (a.scores(), a.products() / 8, (a.q * 0.125).matmul(k, transpose_b=True)):
        source = kernels_of(kiln, wanted(a.mix(scores), dtype))[0]["source"]
        # The operator gives zeros for a row with no key, and a softmax gives NaN.
        assert source.replace(", true>{Heads", ", false>{Heads") == own


def test_a_cast_of_the_scores_rounds_them(runner):
    a = Layer(BF16)
    a.q, a.k = (given(np.round(4 * x.values).astype(BF16)) for x in (a.q, a.k))
    scores = (a.products() + 4096).to(BF16)
    scores.values = scores.values.astype(BF16).astype(F64)
    runner.check_in("dynamic", [wanted(a.mix(scores / 16), BF16)])


def test_a_bias_that_is_also_an_output_has_one_value(runner):
    a = Layer(BF16)
    bias = given(np.arange(37).astype(BF16)) * 0.25 + 200
    bias.values = bias.values.astype(BF16).astype(F64)
    runner.check_in("dynamic", [wanted(a.mix(a.scores() + bias), BF16, 2), wanted(bias, BF16, 0)])


def test_an_index_out_of_range_is_still_reported(runner):
    a = Layer(F32)
    table = a.random(40)
    bias = table.gather(a.key + a.query, oracle=lambda *_: np.zeros((19, 37)))
    case = wanted(a.mix((a.key < 5).where(a.scores() + bias, -INF)), F32)
    reply = runner.reply(as_request([case], runner.folder)[0])
    assert "out of range" in reply["error"]["message"]


def test_a_plan_serves_no_graph_with_other_constants(runner):
    for fill, step in [(-INF, 1), (-3.0, 1), (-INF, 2)]:
        a = Layer(F32)
        seen = catalogue.arange(37 * step, step=step) <= a.query
        runner.check_in("dynamic", [wanted(a.mix(seen.where(a.scores(), fill)), F32)])


def test_numbers_that_a_launch_supplies(runner):
    a = Layer(F16)
    case = wanted(a.masked((a.key <= a.query) & (a.query - a.key < 6)), F16)
    request = as_request([case], runner.folder)[0]
    for step in request["ops"]:
        for place, number in enumerate(step["inputs"]):
            if not isinstance(number, str) and number != -INF:
                step["inputs"][place] = name = f"number{len(request['inputs'])}"
                request["inputs"][name] = number
    case.expected[0].check(load(runner.reply(request)["outputs"][0]["file"]), "the result")


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_benchmarks_variants_mean_what_flex_attention_is_told(kiln, variant):
    shape = Shape(2, 4, 2, 9, 1100, 8, "float32")
    spelled = VARIANTS[variant](shape)
    request = with_data(spelled.request)
    q, k, v, *rest = (array_of(x).astype(F64) for x in request["inputs"].values())
    place = np.ix_(*map(np.arange, (2, 4, 9, 1100)))
    scores = (q @ k.repeat(2, 1).mT * 8**-0.5).view(LikeTorch)
    if score_mod := spelled.score_mod(*rest):
        scores = score_mod(scores, *(each.view(LikeTorch) for each in place))
    if spelled.mask_mod:
        scores = np.where(spelled.mask_mod(*place), scores, -INF)
    (found,) = evaluate(request)
    np.testing.assert_allclose(found, softmax(np.asarray(scores)) @ v.repeat(2, 1), atol=1e-12)
    if spelled.attributes is not None:
        own = Oracle([q, k, v, *rest], **spelled.attributes).result().values
        np.testing.assert_allclose(found, own, atol=1e-12)

    large = VARIANTS[variant](Shape(4, 32, 8, 4096, 4096, 128)).request
    (plan,) = explain(kiln, [large], "sm_90")
    assert (len(plan["kernels"]), plan["workspace_bytes"]) == (1, 0)
    assert {"matmul", "softmax"} <= set(plan["kernels"][0]["ops"])


class LikeTorch(np.ndarray):
    clamp = np.ndarray.clip

    def tanh(self):
        return np.tanh(self)
