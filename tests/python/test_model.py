"""A model's folder, and a graph's constants."""

import gc
import json
import pickle
import weakref

import numpy as np
import pytest

from harness.command import ROOT

kiln = pytest.importorskip("kiln")
pytest.importorskip("kiln._native")

STORED = ROOT / "tests/formats/v1/model"
X = np.array([[1, 0], [1, 1]], "f4")


@pytest.fixture
def runtime():
    return kiln.Runtime(device="host")


def state_of(model):
    return {name: np.from_dlpack(tensor).tolist() for name, tensor in model.state.items()}


def test_state_lasts_from_run_to_run_until_it_is_reset(runtime):
    model = kiln.Model(runtime, STORED)
    compiled = runtime.stats()["compiled"]
    assert model(x=X)["y"].tolist() == [[102, 198], [108, 194]]
    assert model.at(n=1)(x=X[:1])["y"].tolist() == [[112, 190]]
    assert state_of(model) == {"rows": 3, "total": [112, 190]}
    model.reset()
    assert state_of(model) == {"rows": 0, "total": [100, 200]}
    assert runtime.stats()["compiled"] == compiled


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ({"like": X}, "the input 'x' is missing"),
        ({"xs": X}, "unknown input 'xs'; did you mean 'x'"),
        ({"x": X, "total": X[0]}, "'total' is state"),
        ({"x": X.astype("f8")}, r"the input 'x' is float64 \[2, 2\]"),
        ({"x": X.T}, "the input 'x' is .* but the model takes"),
        ({"x": np.ones((4, 2), "f4")}, "outside its range from 1 to 3"),
    ],
)
def test_a_refused_run_leaves_the_state(runtime, inputs, cause):
    model = kiln.Model(runtime, STORED)
    with pytest.raises(kiln.Error, match=cause):
        model(**inputs)
    assert state_of(model) == {"rows": 0, "total": [100, 200]}


def test_a_product_may_replace_its_own_operand(runtime, tmp_path):
    """As a recurrent layer's does. The input that is overwritten is an output too."""
    request = {
        "format": "kiln model",
        "version": 1,
        "inputs": {
            "h": {"data": [[1.0, 2.0]], "state": "new h"},
            "x": {"dtype": "f32", "shape": [1, 2]},
        },
        "ops": [
            {"op": "matmul", "inputs": [name, [[0.0, 2.0], [1.0, 0.0]]], "outputs": [f"new {name}"]}
            for name in "hx"
        ],
        "outputs": [{"name": "new x", "in_place": "x"}],
    }
    (tmp_path / "model.json").write_text(json.dumps(request))
    model, x = kiln.Model(runtime, tmp_path), np.array([[3, 5]], "f4")
    assert model(x=x)["x"] is x
    assert (x.tolist(), state_of(model)) == ([[5, 6]], {"h": [[2, 2]]})
    x.flags.writeable = False
    with pytest.raises(kiln.Error, match="read-only"):
        model(x=x)


def test_a_plan_keeps_only_the_constants_that_it_needs(runtime):
    graph = kiln.Graph()
    x = graph.input(dtype="float32", shape=[graph.length("n", 1, 2), 2])
    arrays = [np.array(each, "f4") for each in ([[1, 2], [3, 4]], [2, -1], [5, 7])]
    weights, scale, bias = map(graph.constant, arrays)
    scaled = graph.call("multiply", graph.call("matmul", x, weights), scale)
    plan = runtime.prepare(graph, scaled, graph.call("add", x, bias))
    alive = [weakref.ref(each) for each in arrays]
    del graph, x, weights, scale, bias, scaled, arrays
    gc.collect()
    assert [each() is not None for each in alive] == [False, False, True]
    assert [each.tolist() for each in plan(X)] == [[[2, -2], [8, -6]], [[6, 7], [6, 8]]]
    assert plan(X[1:].copy())[0].tolist() == [[8, -6]]
    with pytest.raises(kiln.Error, match="takes 1 input"):
        plan(X, X)
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(plan)
