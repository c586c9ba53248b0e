"""unpack_int4, and the prologue that computes a product's weights as it loads them."""

import dataclasses

import numpy as np
import pytest

from catalogue import quantised
from catalogue.quantised import BF16, F16, Maker, product, schemes
from harness.cases import Case, Expected, as_request
from harness.command import target_of
from harness.tunables import explain


def kernels_of(kiln, case, target="sm_90"):
    (plan,) = explain(kiln, [as_request([case])[0]], target)
    return [kernel["source"] for kernel in plan["kernels"]]


def on_mma(kiln, case, device):
    """The host takes its model of mma only where a tuning says so."""
    (plan,) = explain(kiln, [as_request([case])[0]], target_of(device))
    tiles = [tile for tile in plan["dials"][0]["options"] if tile.startswith("mma")]
    return dataclasses.replace(case, tuning={"streamed.tile": tiles[0]} if tiles else {})


def test_unpack(runner):
    runner.check([*quantised.cases(), quantised.unpack(np.zeros((3, 0), np.uint8), True)])
    assert runner.data("unpack_int4", {"dtype": "uint8", "data": [0x8F, 0x17]}) == [-1, -8, 7, 1]
    assert "uint8" in runner.error("unpack_int4", [1, 2])
    assert "rank 1" in runner.error("unpack_int4", {"dtype": "uint8", "shape": [], "data": 1})


@pytest.mark.parametrize("name", schemes())
def test_schemes(runner, kiln, thorough, name):
    case = on_mma(kiln, schemes()[name], runner.device)
    if thorough or runner.device == "cuda":
        assert runner.check([case])["launches"] == 1
    elif list(schemes()).index(name) % 4 == {"host": 0, "host64": 1}.get(runner.device):
        assert runner.check_in("dynamic", [case])[1]["launches"] == 1
    else:
        pytest.skip("without --thorough, the host takes some of them")


@pytest.mark.parametrize("target", ["sm_70", "sm_86", "sm_90", "sm_120"])
def test_weights_are_never_written(kiln, target):
    for plan in explain(kiln, [as_request([case])[0] for case in schemes().values()], target):
        assert ["contract_streamed<" in kernel["source"] for kernel in plan["kernels"]] == [True]


@pytest.mark.parametrize("part", range(4))
def test_random_layers_in_random_tiles(runner, kiln, full, part):
    if not full:
        pytest.skip("the schemes are enough without --full")
    for seed in range(part, 64, 4):
        case, rng = quantised.random_layer(seed, 3000), np.random.default_rng(seed)
        (plan,) = explain(kiln, [as_request([case])[0]], target_of(runner.device))
        if (tiles := plan["dials"][0])["name"].startswith("streamed"):
            tuning = {tiles["name"]: str(rng.choice(tiles["options"]))}
            case = dataclasses.replace(case, tuning=tuning)
        runner.check([case])


@pytest.mark.parametrize("rows", [3, 20, 70])
def test_every_warp_tile_with_split_k(runner, kiln, rows):
    """On sm_90, two splits are a cluster. k ends within a step, and the last split is shorter."""
    if runner.device != "cuda":
        pytest.skip("the host has neither wgmma nor clusters")
    case = Maker().layer(rows, 300, 2368, 64, BF16, zero="whole")
    (plan,) = explain(kiln, [as_request([case])[0]], target_of(runner.device))
    blocks = {tile.rsplit(" ", 1)[0]: tile for tile in reversed(plan["dials"][0]["options"])}
    for i, tile in enumerate(blocks.values()):
        tuning = {"streamed.tile": tile, "streamed.shares": 2 + i % 3 // 2}
        runner.check_in("dynamic", [dataclasses.replace(case, tuning=tuning)])


@pytest.mark.parametrize(("dtype", "scale"), [(F16, 200), (BF16, 2.0**123), (BF16, 2.0**-130)])
def test_scales_at_the_ends_of_the_range(runner, kiln, dtype, scale):
    """Packed arithmetic multiplies a scale by a power of two, which must not overflow."""
    make = Maker(2)
    w = make.codes("int4", 16, 256).cast(dtype) * make.given(np.full((16, 1), scale, dtype))
    case = product(make.given(np.eye(256, dtype=dtype)[::65]), w, True)
    case.expected = [Expected(w.rounded().T[::65], dtype)]
    runner.check_in("dynamic", [on_mma(kiln, case, runner.device)])


def test_weights_have_the_bits_that_stored_ones_have(runner, kiln):
    """Rows of the identity pick the weights out."""
    make = Maker(1)
    w = make.weights(16, 256, 32, BF16, zero="int8")
    case = product(make.given(np.eye(256, dtype=BF16)[::17]), w, True)
    case.expected = [Expected(w.rounded().T[::17], BF16)]
    assert runner.check([on_mma(kiln, case, runner.device)])["launches"] == 1


def test_an_infinite_weight_does_not_meet_what_is_past_the_end(runner, kiln):
    make = Maker()
    w = make.integers(np.int8, 1, 9, 8, 48).cast(F16) * make.given(np.full((8, 1), np.inf, F16))
    case = product(make.given(np.ones((2, 48), F16)), w, True)
    case.expected = [Expected(np.full((2, 8), np.inf), F16)]
    assert runner.check([on_mma(kiln, case, runner.device)])["launches"] == 1


def test_weights_that_are_also_returned_are_stored(runner):
    make = Maker()
    w = make.weights(24, 64, 32, F16, zero="fraction")
    returned = Case("copy", [w.operand], [Expected(w.rounded(), F16)])
    stats = runner.check_in("dynamic", [returned, product(make.floats(F16, 2, 64), w, True)])[1]
    assert stats["launches"] == 2


def test_many_rows_take_stored_weights(kiln):
    w = Maker().weights(1024, 1024, 128, BF16)

    def kernels(rows):
        x = Maker().given(np.zeros((rows, 1024), BF16))
        return kernels_of(kiln, Case("matmul", [x.operand, w.operand], [Expected(None, BF16)]))

    assert "contract_streamed<" in kernels(32)[0]
    assert "contract_persistent<" in kernels(8192)[1]


def test_a_tuning_of_the_plain_product_keeps_the_weights_stored(kiln):
    case = dataclasses.replace(schemes()["int8 rows"], tuning={"contract.tile": "mma 64x64"})
    stores, multiplies, *_ = kernels_of(kiln, case)
    assert "kiln_map" in stores
    assert "SharedTile<bf16, 64" in multiplies


def test_codes_that_are_updated_before_the_product_are_read_as_they_were(runner):
    """The update goes over the codes' own memory, so the weights cannot wait for the product."""
    make = Maker(3)
    codes = make.integers(np.int8, -9, 9, 16, 64) + 1
    w = codes.cast(F16) * make.floats(F16, 16, 1)
    row = make.integers(np.int8, 20, 30, 1, 64)
    values = np.concatenate([row.values, codes.values[1:]])
    updated = codes.call("update_slice", values, codes.dtype, row, 0)
    runner.check_in("dynamic", [product(updated.cast(F16), w, True)])
