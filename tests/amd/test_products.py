"""Each of the matrix cores' tiles, and shapes that nobody chose."""

import itertools

import pytest

from catalogue import contractions
from catalogue.contractions import F16, F64, I8, edge_product, tuned
from harness.cases import as_request
from harness.dtypes import BFLOAT16, FLOAT8
from harness.tunables import explain

pytestmark = pytest.mark.interpreted

TARGETS = ["gfx942", "gfx1100", "gfx1201"]
MODES = ("exact", "dynamic")
#: Whole packs with a part of a tile left over, and packs that each edge cuts.
EXTENTS = [{"m": 136, "n": 144, "k": 264}, {"m": 133, "n": 141, "k": 267}]
VARIANTS = list(itertools.product(itertools.product([False, True], repeat=2), EXTENTS))


@pytest.mark.parametrize("target", TARGETS)
def test_every_matrix_tile(interpret, kiln, target, full):
    (plan,) = explain(kiln, [as_request([edge_product(F16)])[0]], target)
    tiles = [tile for tile in plan["dials"][0]["options"] if tile.startswith(("mfma", "wmma"))]
    assert len(tiles) >= len(VARIANTS)
    for i, tile in enumerate(tiles, TARGETS.index(target)):
        for turned, extents in VARIANTS if full else [VARIANTS[i % len(VARIANTS)]]:
            case = edge_product([F16, BFLOAT16][i % 3 % 2], turned, **extents)
            interpret([tuned(case, tile=tile, shares=1 + i // 2 % 2)], target, MODES[i // 4 % 2])


@pytest.mark.parametrize("dtype", [I8, *FLOAT8, F64], ids=str)
@pytest.mark.parametrize("target", ["gfx90a", *TARGETS])
def test_bytes_and_float64_on_matrix_cores(interpret, kiln, target, dtype, full):
    atom = "mfma" if target.startswith("gfx9") else "wmma"
    if atom == "wmma" and dtype == F64:
        pytest.skip("WMMA has no float64")
    (plan,) = explain(kiln, [as_request([edge_product(dtype)])[0]], target)
    assert plan["dials"][0]["chosen"].startswith(atom)
    tiles = sorted(tile for tile in plan["dials"][0]["options"] if tile.startswith(atom))
    seed = sum(f"{target} {dtype}".encode())
    for i in range(len(tiles)) if full else [0]:
        turned, _ = VARIANTS[(seed + 3 * i) % len(VARIANTS)]
        extents = [(80, 48, 144), (69, 45, 139)][(seed + i) % 2]
        case = edge_product(dtype, turned, False, *extents)
        interpret([tuned(case, tile=tiles[(seed + i) % len(tiles)])], target, MODES[i // 2 % 2])


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    "make", [contractions.random_matmul, contractions.random_layer], ids=["matmul", "layer"]
)
def test_random_shapes(interpret, make, target, full):
    for seed in range(TARGETS.index(target), 90 if full else 6, len(TARGETS)):
        interpret(make(seed, [F16, BFLOAT16][seed % 2], 140), target, MODES[seed // 2 % 2])
