"""Handles in other processes."""

import concurrent.futures
import multiprocessing
import pickle

import numpy as np
import pytest

from harness.command import ROOT

kiln = pytest.importorskip("kiln._native") and pytest.importorskip("kiln")

X = np.arange(12, dtype=np.float32).reshape(4, 3).T


def a_plan(runtime):
    graph = kiln.Graph()
    scaled = graph.call("multiply", graph.input(X), graph.input(1.0))
    _, right = graph.call("split", graph.call("add", scaled, -1), axis=1, parts=2)
    plan = runtime.prepare(graph, graph.call("cast", right, dtype=np.int16), scaled)
    graph.input(X)  # It is too late for the plan.
    return plan


def check(results):
    wanted = (2 * X - 1)[:, 2:].astype(np.int16), 2 * X
    for pair in zip(results, wanted, strict=True):
        np.testing.assert_array_equal(*pair, strict=True)


@pytest.mark.parametrize("method", ["spawn", "fork"])
def test_a_plan_runs_in_a_process_pool(method):
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        check(pool.submit(a_plan(kiln.runtime_for(X)), X, 2.0).result())


def test_a_plan_from_a_release_still_opens():
    check(pickle.loads((ROOT / "tests/formats/v1/plan.pickle").read_bytes())(X, 2.0))


def a_ranged_plan(runtime):
    graph = kiln.Graph()
    n = graph.length("n", 2, 3)
    x = graph.input(dtype="float32", shape=(n, 4), strides=(1, 3))
    steps = graph.call("reshape", graph.call("arange", stop=n, dtype="float32"), shape=(n, 1))
    layout = {"strides": (1, n), "align": 8, "dtype": "float64"}
    return runtime.prepare(graph, graph.call("add", x, steps), layouts=[layout])


def check_at(length, plan):
    out = np.zeros(1 + 4 * length)[1:].reshape(4, length).T
    plan(X[:length], out=out)
    np.testing.assert_array_equal(out, X[:length] + np.arange(length)[:, None], strict=True)


def test_lengths_and_layouts():
    plan = a_ranged_plan(kiln.runtime_for(X))
    stored = (ROOT / "tests/formats/v2/plan.pickle").read_bytes()
    for pickled in (pickle.dumps(plan), stored):
        for length in (2, 3):
            check_at(length, pickle.loads(pickled))
    fixed = pickle.loads(pickle.dumps(plan.at(n=2)))
    check_at(2, fixed)
    with pytest.raises(kiln.Error, match="prepared for"):
        check_at(3, fixed)


def test_a_plan_takes_the_earliest_format_that_holds_it():
    runtime = kiln.runtime_for(X)
    assert a_plan(runtime).__reduce__()[1][1] == 1
    rebuild, (_, version, *rest) = a_ranged_plan(runtime).__reduce__()
    assert version == 2
    with pytest.raises(kiln.Error, match="by a later Kiln"):
        rebuild(runtime, 4, *rest)


def test_a_runtime_keeps_its_settings(tmp_path):
    runtime = kiln.Runtime(device="host64", cache_dir=tmp_path, no_compile=True)
    copy = pickle.loads(pickle.dumps(runtime))
    assert copy.device == "host64"
    with pytest.raises(kiln.Error, match="compil"):
        copy.call("abs", X)


def test_ones_own_kernel():
    module = kiln.runtime_for(X).compile(
        '#include "a.h"\n__global__ void k(int* x) { *x = ONE + TWO; }',
        ["k"],
        headers={"a.h": "#define ONE 1"},
        options=["-DTWO=2"],
    )
    x = np.zeros(1, np.int32)
    pickle.loads(pickle.dumps(module.function("k"))).launch(1, 1, x)
    assert x.tolist() == [3]


def test_a_graph_says_why_it_cannot_be():
    graph = kiln.Graph()
    for handle in (graph, graph.input(X), graph.length("n", 1, 2)):
        with pytest.raises(TypeError, match="pickle the Plan"):
            pickle.dumps(handle)
