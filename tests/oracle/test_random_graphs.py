"""Seeded random graphs, against an oracle that follows the one-value rule."""

import json

import numpy as np
import pytest

from catalogue.graphs import overwriting, random_graph, sliced_layers
from harness import dtypes
from harness.bounds import bounds_of, faults
from harness.interpreter import array_of


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        metafunc.parametrize("seed", range(400 if metafunc.config.getoption("--full") else 16))


def save(request, folder):
    path = folder / "request.json"
    path.write_text(json.dumps(request))
    print(f"To replay: kiln run {path}")


def test_a_graph_agrees_with_numpy(runner, seed, tmp_path):
    request = random_graph(seed)
    save(request, tmp_path)
    assert list(faults(request, runner.results(request))) == []


def test_a_slice_of_some_layers_agrees_with_numpy(once, seed, tmp_path):
    request = sliced_layers(seed)
    save(request, tmp_path)
    assert list(faults(request, once.results(request))) == []


def test_a_graph_that_overwrites_an_input_is_right_or_refused(runner, seed, tmp_path):
    if not (request := overwriting(random_graph(seed), seed)):
        return
    save(request, tmp_path)
    reply = runner.reply(request)
    if "error" in reply:
        assert reply["error"]["kind"] == "invalid_argument", reply
        assert "overlap" in reply["error"]["message"]
    else:
        found = [array_of(output) for output in reply["outputs"]]
        assert list(faults(request, found)) == []


def test_a_graph_with_constants_agrees_with_numpy(once, seed, tmp_path, thorough):
    if seed >= 4 and not thorough:
        pytest.skip("the other seeds are left to --thorough")
    request, random = in_float32(random_graph(seed)), np.random.default_rng(seed)
    written = [each.get("in_place") for each in request["outputs"] if isinstance(each, dict)]
    for name, tensor in request["inputs"].items():
        tensor["align"] = max(tensor.get("align", 16), np.dtype(tensor["dtype"]).itemsize)
        tensor["constant"] = name not in written and bool(random.random() < 0.7)
    save(request, tmp_path)
    assert list(faults(request, once.results(request))) == []


def in_float32(request):
    wide = {"dtype": "float32"}
    inputs = {
        name: x | wide if "float" in x["dtype"] else x for name, x in request["inputs"].items()
    }
    return request | {"inputs": inputs}


@pytest.mark.parametrize("first", [0, 1], ids=["float16", "bfloat16"])
def test_the_oracle_settles_most_bits_and_notices_a_missing_rounding(first):
    shares, noticed = [], []
    for request in map(random_graph, range(first, 200, 4)):
        bounds = bounds_of(request)
        shares += [y.settled.mean() for y, _ in bounds if y.low.size]
        pairs = zip(bounds_of(in_float32(request)), bounds, strict=True)
        rounded_at_the_end = [dtypes.round_to(y.low, dtype) for (y, _), (_, dtype) in pairs]
        noticed.append(any(faults(request, rounded_at_the_end)))
    assert np.mean(shares) > 0.7
    assert np.mean(noticed) > 0.3
