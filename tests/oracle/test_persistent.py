"""sm_90's persistent kernel. Its plans need no GPU, and its results do."""

import re

import numpy as np
import pytest

from catalogue import persistent
from catalogue.contractions import F16, F32, edge_product, matmul, tuned
from catalogue.persistent import CONFIGURATIONS, configured, some
from harness import dtypes
from harness.cases import Case, Expected, as_request
from harness.command import lines, target_of
from harness.tunables import explain


@pytest.fixture
def hopper(runner):
    if runner.device != "cuda" or target_of(runner.device) != "sm_90":
        pytest.skip("it needs a GPU with wgmma")
    return runner


def kernels_of(kiln, cases, target="sm_90"):
    return explain(kiln, [as_request(cases)[0]], target)[0]["kernels"]


def shaped(*shape, dtype="bf16"):
    return {"dtype": dtype, "shape": shape}


@pytest.mark.parametrize("options", CONFIGURATIONS, ids=lambda each: each["tile"])
def test_each_configuration(hopper, options):
    for turned in (False, True), (True, False):
        product = edge_product(F16, turned, m=520)
        hopper.check([configured(persistent.with_every_kind_of_input(product), options)])


@pytest.mark.parametrize(("k", "tile"), [(24, "ping-pong 64x32"), (136, "wgmma 64x32")])
def test_a_small_b_stays_in_the_stages(hopper, k, tile):
    for turned in (False, True), (False, False):
        product = edge_product(F16, turned, m=40_000, n=24, k=k)
        hopper.check([configured(product, {"tile": tile, "cluster": "1x1x1", "stages": 4})])


def test_b_is_kept_only_where_all_work_tiles_have_the_same(kiln):
    def keeps_b(*shape):
        request = {"op": "matmul", "inputs": [shaped(2, 2**18, 72), shaped(*shape)]}
        (kernel,) = explain(kiln, [request], "sm_90")[0]["kernels"]
        return re.search(r"PersistentConfig<.*, (true|false)>>", kernel["source"])[1] == "true"

    assert keeps_b(72, 24)
    assert not keeps_b(2, 72, 24)
    assert not keeps_b(72, 264)


def test_no_block_of_a_cluster_ends_while_the_other_signals_it(hopper, kiln):
    """That fails only a rare launch. `bench` makes thousands, each after a flush of L2."""
    request = {
        "op": "matmul",
        "inputs": [shaped(2**17, 16, dtype="f16"), shaped(64, 16, dtype="f16")],
        "attrs": {"transpose_b": True},
        "tuning": {"contract.tile": "ping-pong 64x64", "contract.cluster": "2x1x1"},
    }
    (kiln.folder / "many.jsonl").write_text(lines([request] * 100))
    outcome = kiln("bench", "many.jsonl", "--no-check", "--device", hopper.device)
    assert outcome.status == 0, outcome.stderr


def test_the_configurations_are_options(kiln):
    requests = [
        as_request([configured(edge_product(F16, m=520), each)])[0] for each in CONFIGURATIONS
    ]
    for request, report in zip(requests, explain(kiln, requests, "sm_90"), strict=True):
        chosen = {tunable["name"]: tunable["chosen"] for tunable in report["dials"]}
        assert {name: str(at) for name, at in request["tuning"].items()}.items() <= chosen.items()


def test_the_tiles_of_the_first_release_are_still_options(kiln):
    tiles = ["128x256", "256x128", "128x128", "64x256", "256x64", "128x64", "64x128", "64x64"]
    requests = [
        {"op": "matmul", "inputs": [shaped(m, 64), shaped(64, n)]} for m, n in [(8, 8), (999, 72)]
    ]
    for report in explain(kiln, requests, "sm_90"):
        assert {f"wgmma {tile}" for tile in tiles} <= set(report["dials"][0]["options"])


@pytest.mark.parametrize("seed", range(6))
def test_random_extents_in_their_default_tiles(hopper, seed):
    rng = np.random.default_rng(seed)
    m, n, k = (int(rng.integers(1, 300)), *(8 * rng.integers(1, 200, 2)).tolist())
    hopper.check([edge_product(F16, (False, seed % 2 == 0), m=m, n=n, k=k)])
    hopper.check([persistent.gated(m, n, 248, dtypes.BFLOAT16)])


@pytest.mark.parametrize("name", persistent.WINDOWS)
def test_windows(hopper, name):
    hopper.check(persistent.channels_last(persistent.WINDOWS[name]))


def test_windows_come_by_tma_and_phases_in_one_kernel(kiln):
    for name, layer in persistent.WINDOWS.items():
        forward, backward = persistent.channels_last(layer)
        backward.expected = [backward.expected[0], None, None]
        for case in forward, backward:
            (source,) = (
                each["source"] for each in kernels_of(kiln, [case]) if "contract" in each["name"]
            )
            assert "GemmOperand" not in source or name == "transposed", name


def test_a_nan_reaches_only_its_own_phases(runner):
    x, weight = np.zeros((1, 6, 64), F16), np.ones((64, 3, 8), F16)
    x[0, 2, 5] = np.nan
    wanted = np.zeros((1, 12, 8))
    wanted[0, 3:6] = np.nan
    attrs = {"strides": 2, "pads": 1, "output_padding": 1, "layout": "nhwc"}
    runner.check([Case("conv_transpose", [x, weight], [Expected(wanted, F16)], attrs)])


@pytest.mark.parametrize("dtype", dtypes.FLOAT8, ids=str)
def test_float8(hopper, dtype):
    for tile in "wgmma 128x256", "wgmma 256x80", "wgmma 64x48":
        hopper.check([tuned(persistent.float8_product(dtype), tile=tile, shares=1)])


def test_a_long_sum_of_float8_keeps_its_small_terms(hopper):
    """In wgmma's own accumulator, the sum would stop growing at about 2^14."""
    ones = np.ones((16, 2**16), dtypes.FLOAT8[0])
    case = matmul(ones, ones, transpose_b=True)
    case.expected = [Expected(np.full((16, 16), 2**16), F32)]
    hopper.check([tuned(case, tile="wgmma 64x16", shares=1, cluster="1x1x1")])


@pytest.mark.parametrize("options", CONFIGURATIONS[:5], ids=lambda each: each["tile"])
def test_neither_an_address_nor_a_residual_in_place_changes_a_bit(hopper, options):
    def result(align, **output):
        inputs = {
            name: {"dtype": "f16", "shape": shape, "random": {"seed": seed}, "align": align}
            for seed, (name, shape) in enumerate(
                {"a": [300, 328], "b": [328, 264], "c": [300, 264]}.items()
            )
        }
        steps = [
            {"op": "matmul", "inputs": ["a", "b"], "outputs": ["p"]},
            {"op": "add", "inputs": ["p", "c"], "outputs": ["y"]},
        ]
        tuning = {f"contract.{name}": at for name, at in ({"shares": 1} | options).items()}
        request = {
            "inputs": inputs,
            "ops": steps,
            "outputs": [{"name": "y", **output}],
            "tuning": tuning,
        }
        return hopper.reply(request)["outputs"][0]["data"]

    assert result(16) == result(2) == result(16, in_place="c")


def test_two_products_of_one_input_are_one_kernel_only_where_wgmma_takes_them(kiln):
    case = persistent.gated(40, 96, 128)
    assert len(kernels_of(kiln, [case])) == 1
    assert len(kernels_of(kiln, [case], "sm_80")) == 2
    assert len(kernels_of(kiln, [persistent.gated(40, 96, 128, F32)])) == 2


def test_a_product_that_is_a_result_too_is_not_paired_away(runner):
    case = persistent.gated(40, 96, 128)
    runner.check([case, case.inputs[1][0]])


def test_a_few_rows_by_a_batch_of_wide_matrices_take_tiles(kiln):
    case = matmul(some(F16, 8, 4, 64), some(F16, 8, 2304, 64), transpose_b=True)
    assert "wgmma" in kernels_of(kiln, [case])[0]["name"]


def projections(count, m, k, n=520):
    """Products of one x, each with a bias and a factor of its own."""
    x, rng, cases = some(F16, m, k), np.random.default_rng(1), []
    for factor in range(2, 2 + count):
        weight, bias = (dtypes.random(rng, np.dtype(F16), shape) for shape in [(k, n), (n,)])
        total = persistent.then(matmul(x, weight), "add", np.add, bias)
        cases.append(
            persistent.then(total, "multiply", np.multiply, np.full(n, factor, F16), slope=8)
        )
    return cases


def test_siblings_share_a_launch(kiln):
    def grid_rows(*weights, chained=False):
        inputs = {"x": shaped(4096, 768)} | {f"w{i}": shaped(*w) for i, w in enumerate(weights)}
        ops = [
            {
                "op": "matmul",
                "inputs": [f"y{i - 1}" if chained and i else "x", f"w{i}"],
                "outputs": [f"y{i}"],
            }
            for i in range(len(weights))
        ]
        request = {"inputs": inputs, "ops": ops, "outputs": [op["outputs"][0] for op in ops]}
        return [kernel["grid"][1] for kernel in explain(kiln, [request], "sm_90")[0]["kernels"]]

    square = (768, 768)
    assert grid_rows(square, square, square, square) == [3, 1]
    assert grid_rows(square, (768, 256), (768, 256)) == [1, 2]
    assert grid_rows(square, square, chained=True) == [1, 1]
    assert grid_rows((768, 32768), (768, 32768)) == [1, 1]


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize(("m", "k"), [(520, 136), (2056, 1025)])
def test_each_sibling_has_its_own_tensors(hopper, kiln, count, m, k):
    cases = projections(count, m, k)
    assert count in [kernel["grid"][1] for kernel in kernels_of(kiln, cases)]
    hopper.check(cases)
