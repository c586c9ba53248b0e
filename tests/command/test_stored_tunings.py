"""Tunings belong to a kernel's problem. Those of format 1 belong to a whole call, and still open.

The caches under tests/formats are never regenerated: they stand for what users have stored.
"""

import shutil

import pytest

from harness.command import ROOT, lines


def tensor(*shape):
    return {"dtype": "f32", "shape": shape, "random": {}}


def graph(inputs, *ops):
    """Each operator is its name and its inputs, and makes y0, y1 and so on."""
    steps = [
        {"op": op, "inputs": names, "outputs": [f"y{i}"]} for i, (op, *names) in enumerate(ops)
    ]
    return {"inputs": inputs, "ops": steps}


MATRICES = {"x": tensor(40, 48), "u": tensor(48, 56), "v": tensor(56, 64), "w": tensor(48, 56)}
PRODUCT = {"op": "matmul", "inputs": [MATRICES["x"], MATRICES["u"]]}
SCALED = graph({"x": tensor(300)}, ("exp", "x"), ("multiply", "y0", "x"))
CHAIN = graph(MATRICES, ("matmul", "x", "u"), ("relu", "y0"), ("matmul", "y1", "v"))
BRANCHES = graph(MATRICES, ("matmul", "x", "u"), ("matmul", "x", "w"), ("add", "y0", "y1"))
LONG_ROW = {"op": "softmax", "inputs": [tensor(1 << 23)]}

# What each cache was made from.
FORMAT_1 = [
    PRODUCT | {"tuning": {"contract.tile": "fma 128x16"}},
    SCALED | {"tuning": {"map.threads": "512"}},
    CHAIN | {"tuning": {"contract.tile": "fma 128x16", "contract.tile.2": "fma 16x128"}},
    BRANCHES | {"tuning": {"contract.tile.2": "fma 128x16"}},
    LONG_ROW | {"tuning": {"reduce.packs": "2", "map.threads": "512"}},
]
FORMAT_2 = FORMAT_1[:2]


def explain(kiln, request, *arguments):
    outcome = kiln("explain", "-", "--json", *arguments, stdin=request)
    assert outcome.status == 0, outcome.stderr
    return outcome.json[0], outcome.stderr


def chosen(kiln, request, name, *arguments):
    """For each distinct kernel that has the parameter."""
    report = explain(kiln, request, *arguments)[0]
    return [each["chosen"] for each in report["dials"] if each["name"].split("@")[0] == name]


def with_stored(kiln, version):
    shutil.copytree(ROOT / "tests" / "formats" / version / "tunings", kiln.folder / "cache")
    return kiln


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_a_stored_tuning_still_applies_and_goes_into_bundles(cold_kiln, version):
    assert chosen(cold_kiln, PRODUCT, "contract.tile", "--cache-dir", "") != ["fma 128x16"]
    kiln = with_stored(cold_kiln, version)
    assert kiln("warm", "-", "--bundle", "a.bundle", stdin=lines([PRODUCT, SCALED])).status == 0
    for source in ((), ("--cache-dir", "", "--bundle", "a.bundle")):
        assert chosen(kiln, PRODUCT, "contract.tile", *source) == ["fma 128x16"]
        assert chosen(kiln, SCALED, "map.threads", *source) == ["512"]


def test_format_1_reaches_each_product_of_a_chain(cold_kiln):
    kiln = with_stored(cold_kiln, "v1")
    assert chosen(kiln, CHAIN, "contract.tile") == ["fma 128x16", "fma 16x128"]
    assert explain(kiln, CHAIN)[1] == ""


def test_format_1_never_lands_on_a_kernel_that_it_may_not_have_meant(cold_kiln):
    kiln = with_stored(cold_kiln, "v1")
    assert "fma 128x16" not in chosen(kiln, BRANCHES, "contract.tile")
    assert "run kiln tune again" in explain(kiln, BRANCHES)[1]
    # Its first map took the reciprocal of the row's sum, and is now part of the reduction.
    assert chosen(kiln, LONG_ROW, "map.threads") == ["256"]
    assert chosen(kiln, LONG_ROW, "reduce.packs") == ["2"]


def test_a_tuning_serves_every_graph_that_has_its_problem(cold_kiln):
    kiln = with_stored(cold_kiln, "v2")
    longer = graph(MATRICES, ("matmul", "x", "w"), ("log_softmax", "y0"), ("matmul", "y1", "v"))
    first, second = chosen(kiln, longer, "contract.tile")
    assert first == "fma 128x16"
    assert [second] == chosen(kiln, longer, "contract.tile", "--cache-dir", "")[1:]


def test_a_position_names_no_product_once_others_have_become_attention(kiln):
    steps = ("matmul", "x", "u"), ("softmax", "y0"), ("matmul", "y1", "v"), ("matmul", "y2", "z")
    request = graph(MATRICES | {"z": tensor(64, 64)}, *steps)
    first = request | {"tuning": {"contract.tile": "fma 128x16"}}
    assert chosen(kiln, first, "contract.tile") == chosen(kiln, request, "contract.tile")


def test_equal_layers_share_one_parameter(kiln):
    weights = {f"w{i}": tensor(48, 48) for i in range(3)}
    products = [("matmul", x, w) for x, w in zip(["x", "y0", "y1"], weights, strict=True)]
    layers = graph({"x": tensor(40, 48)} | weights, *products)
    [name] = [each["name"] for each in explain(kiln, layers)[0]["dials"] if "tile" in each["name"]]
    tuned = explain(kiln, layers | {"tuning": {name: "fma 128x16"}})[0]["kernels"]
    assert len(tuned) == 3
    assert {each["source"] for each in tuned} == {tuned[0]["source"]}
    assert tuned[0]["source"] != explain(kiln, layers)[0]["kernels"][0]["source"]
