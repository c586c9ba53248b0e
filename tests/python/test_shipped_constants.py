"""A bundle serves a graph whatever its constants, though attention's kernel looks at them."""

import math

import numpy as np
import pytest

from harness.command import ROOT, Kiln, lines
from harness.interpreter import softmax

kiln = pytest.importorskip("kiln._native") and pytest.importorskip("kiln")

#: Of `causal` with 20 tokens. It has only the constants' kinds, and is never regenerated.
OLD_RECORD = ROOT / "tests" / "formats" / "v1" / "attention.jsonl"
X = np.random.default_rng(0).standard_normal((20, 16), dtype=np.float32)


def causal(scale, fill, tokens=20):
    return {
        "inputs": {"x": {"dtype": "float32", "shape": [tokens, 16]}},
        "ops": [
            {"op": "arange", "attrs": {"stop": tokens}, "outputs": ["key"]},
            {"op": "expand_dims", "inputs": ["key"], "attrs": {"axes": [1]}, "outputs": ["query"]},
            {"op": "greater", "inputs": ["key", "query"], "outputs": ["hidden"]},
            {
                "op": "matmul",
                "inputs": ["x", "x"],
                "attrs": {"transpose_b": True},
                "outputs": ["p"],
            },
            {"op": "multiply", "inputs": ["p", scale], "outputs": ["scaled"]},
            {"op": "where", "inputs": ["hidden", fill, "scaled"], "outputs": ["scores"]},
            {"op": "softmax", "inputs": ["scores"], "outputs": ["weights"]},
            {"op": "matmul", "inputs": ["weights", "x"], "outputs": ["y"]},
        ],
    }


def plan_of_graph(runtime, scale, fill, tokens=20):
    graph = kiln.Graph()
    n = tokens if isinstance(tokens, int) else graph.length("n", *tokens)
    x, key = graph.input(dtype="float32", shape=(n, 16)), graph.call("arange", stop=n)
    hidden = graph.call("greater", key, graph.call("expand_dims", key, axes=[1]))
    scaled = graph.call("multiply", graph.call("matmul", x, x, transpose_b=True), scale)
    weights = graph.call("softmax", graph.call("where", hidden, fill, scaled))
    return runtime.prepare(graph, graph.call("matmul", weights, x))


def assert_attends(found, x, scale, fill):
    x = x.astype(np.float64)
    scores = np.where(np.tri(len(x), dtype=bool), x @ x.T * scale, fill)
    np.testing.assert_allclose(found, softmax(scores) @ x, atol=1e-5)


@pytest.fixture
def command(tmp_path, shared_cache):
    return Kiln(tmp_path, cache=shared_cache)


def shipped(command, manifest):
    assert command("warm", "-", "--bundle", "b", stdin=manifest).status == 0
    return kiln.Runtime(device="host", cache_dir="", bundle=command.folder / "b", no_compile=True)


def test_a_record_of_the_constants_kinds_still_serves_its_program(command):
    runtime = shipped(command, OLD_RECORD.read_text())
    assert_attends(plan_of_graph(runtime, 0.25, -math.inf)(X), X, 0.25, -math.inf)

    scales, inputs = [0.25, 0.5], {"x": {"dtype": "float32", "data": X.tolist()}}
    requests = [causal(scale, -math.inf) | {"inputs": inputs} for scale in scales]
    options = "--lines", "--bundle", "b", "--no-compile", "--cache-dir", ""
    outcome = command.run(lines(requests), *options)
    for scale, reply in zip(scales, outcome.replies, strict=True):
        assert_attends(np.reshape(reply["outputs"][0]["data"], X.shape), X, scale, -math.inf)
    assert outcome.stderr.count("record the program and warm it again") == 1


@pytest.mark.parametrize(("scale", "fill"), [(0.25, -math.inf), (-0.5, -math.inf), (0.25, -1.0)])
def test_other_constants_than_the_manifest_has(command, scale, fill):
    runtime = shipped(command, causal(0.25, -math.inf) | {"specialize": "dynamic"})
    assert_attends(plan_of_graph(runtime, scale, fill)(X), X, scale, fill)


def test_other_constants_over_a_range_of_lengths(command):
    runtime = shipped(command, causal(0.25, -math.inf, "n") | {"lengths": {"n": [2, 20]}})
    plan = plan_of_graph(runtime, -0.5, -1.0, (2, 20))
    for n in range(2, 21):
        assert_attends(plan(X[:n]), X[:n], -0.5, -1.0)
