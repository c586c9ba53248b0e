"""A user's operators, from Python."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

from harness import dtypes

kiln = pytest.importorskip("kiln._native") and pytest.importorskip("kiln")

SOURCE = """template <class T, int Block> __global__ void scaled(T* y, const T* x, int n, T by) {
  const int i = blockIdx.x * Block + threadIdx.x;
  if (i < n) y[i] = x[i] * by;
}"""
X = np.arange(5, dtype=np.float32)


def scaled(name, **changes):
    return {
        "name": name,
        "kernel": "scaled<{T}, {BLOCK}>",
        "inputs": [{"name": "x", "dtype": "T", "shape": ("n",)}],
        "outputs": [{"name": "y", "dtype": "T", "shape": ("n",)}],
        "attrs": {"by": 2.0},
        "tune": {"BLOCK": [2, 4]},
        "grid": ["ceil_div(n, BLOCK)"],
        "block": ["BLOCK"],
        "arguments": ["y", "x", "n", "by"],
    } | changes


def test_a_definition_takes_float8():
    kiln.define(scaled("py.narrow", source=SOURCE.replace("x[i] * by", "T(x[i] * by)")))
    for dtype in dtypes.FLOAT8:
        y = kiln.call("py.narrow", X.astype(dtype), by=-0.5)
        assert (y.dtype, y.tolist()) == (dtype, [0, -0.5, -1, -1.5, -2])


def test_a_definition_is_called_and_stands_in_a_graph():
    definition = scaled("py.one", source=SOURCE, tune={"BLOCK": range(2, 5)})
    assert kiln.define(definition | {"attrs": {"by": np.float32(3)}}) == ["py.one"]
    assert kiln.call("py.one", X).tolist() == [0, 3, 6, 9, 12]
    graph = kiln.Graph()
    total = graph.call("sum", graph.call("py.one", graph.input(X), by=0.5))
    plan = kiln.runtime_for(X).prepare(graph, total)
    assert pickle.loads(pickle.dumps(plan))(X) == 5


def test_paths_start_at_the_folder_or_beside_the_file(tmp_path):
    (tmp_path / "ops").mkdir()
    (tmp_path / "ops/scaled.cu").write_text(SOURCE)
    (tmp_path / "ops/scaled.json").write_text(json.dumps(scaled("py.file", file="scaled.cu")))
    two = [scaled("py.a", file=Path("ops/scaled.cu")), scaled("py.b", source=SOURCE)]
    assert kiln.define(two, folder=tmp_path) == ["py.a", "py.b"]
    assert kiln.define(tmp_path / "ops/scaled.json") == ["py.file"]
    assert kiln.define("ops/scaled.json", folder=str(tmp_path)) == ["py.file"]
    for name in ("py.a", "py.b", "py.file"):
        assert kiln.call(name, X).tolist() == [0, 2, 4, 6, 8]


def test_a_bad_definition_is_refused_with_its_cause(tmp_path):
    with pytest.raises(kiln.Error, match="absent.json"):
        kiln.define(tmp_path / "absent.json")
    with pytest.raises(kiln.Error, match="grid.*rows"):
        kiln.define(scaled("py.bad", source=SOURCE, grid=["rows"]))
    with pytest.raises(TypeError, match="not set"):
        kiln.define(scaled("py.bad", source=SOURCE, block={1}))
