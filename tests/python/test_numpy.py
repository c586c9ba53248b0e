"""The Python package, on NumPy's arrays."""

import multiprocessing
import pickle
import subprocess
import sys
import threading
import types
from pathlib import Path

import numpy as np
import pytest

from harness import dtypes
from harness.command import ROOT
from harness.compiler import WatchedCompiler, wait_until

kiln = pytest.importorskip("kiln._native") and pytest.importorskip("kiln")

X = np.arange(12, dtype=np.float32).reshape(3, 4)


def same(found, wanted):
    np.testing.assert_array_equal(found, wanted, strict=True)


def test_a_call_takes_views_numbers_and_attributes():
    same(kiln.call("add", X[::-1, ::2].T, 1), X[::-1, ::2].T + 1)
    same(kiln.call("add", np.float32(0.5), np.broadcast_to(X[0], (3, 4))), X[[0, 0, 0]] + 0.5)
    same(kiln.call("sum", X, axes=(np.int64(0),), keepdims=None), X.sum(0))
    for dtype in ("f16", np.float16, np.dtype("float16")):
        same(kiln.call("cast", X, dtype=dtype), X.astype(np.float16))
    same(kiln.call("add", np.zeros(1, np.uint64), 2**64 - 1), np.array([2**64 - 1], np.uint64))


def test_narrow_floats_come_from_ml_dtypes(monkeypatch):
    narrow = kiln.call("cast", X, dtype=dtypes.FLOAT8[0])
    same(narrow, X.astype(dtypes.FLOAT8[0]))
    same(kiln.call("matmul", narrow, narrow.T), (X @ X.T).astype(dtypes.BFLOAT16))
    monkeypatch.setitem(sys.modules, "ml_dtypes", None)
    with pytest.raises(kiln.Error, match="NumPy has no bfloat16 for the result; install ml_dtypes"):
        kiln.call("cast", X, dtype="bf16")


def test_every_dtype_arrives_as_itself():
    graph, arrays = kiln.Graph(), [np.ones(3, each) for each in dtypes.ALL + dtypes.FLOAT8]
    plan = kiln.runtime_for(X).prepare(graph, *(graph.call("copy", graph.input(x)) for x in arrays))
    for found, wanted in zip(plan(*arrays), arrays, strict=True):
        same(found, wanted)


def test_outputs():
    y = X.copy()
    assert kiln.call("add", y, 1, out=y) is y
    same(y, X + 1)
    left, right = kiln.call("split", X, axis=1, parts=2)
    same(right, X[:, 2:])
    kiln.call("split", X + 1, axis=1, parts=2, out=[left, right])
    same(left, X[:, :2] + 1)
    same(kiln.call("arange", stop=3, like=X), np.arange(3))
    assert kiln.call("add", X[:0], 1).shape == (0, 4)


def test_an_output_may_interleave_with_an_input():
    y = X.copy()
    kiln.call("negative", y[:, 0::2], out=y[::-1, 1::2])
    same(y[:, 1::2], -X[::-1, 0::2])
    kiln.call("copy", y[:, :2], out=y[:, 2:])
    same(y[:, 2], X[:, 0])


def test_lengths_that_the_data_gives():
    values, lengths = kiln.call("run_length_encode", np.array([7, 7, 2]))
    same(values, np.array([7, 2]))
    same(lengths, np.array([2, 1]))
    same(kiln.call("lengths_range", np.array([0, 0])), np.arange(0))


def test_a_graph():
    graph = kiln.Graph()
    y = graph.call(
        "relu", graph.call("multiply", graph.call("add", graph.input(X), -4), graph.input(1.0))
    )
    assert (y.dtype, y.shape) == ("float32", (3, 4))
    plan = kiln.runtime_for(X).prepare(graph, y)
    same(plan(X, 2.0), np.maximum((X - 4) * 2, 0))
    with pytest.raises(kiln.Error, match="the plan was prepared for"):
        plan(X.T, 2.0)


def test_ones_own_kernel():
    source = """#include "a.h"
        template <class T> __global__ void k(T* x, T by) { x[blockIdx.y] *= by + ONE + TWO; }"""
    module = kiln.runtime_for(X).compile(
        source, ["k<float>"], headers={"a.h": "#define ONE 1"}, options=["-DTWO=2"]
    )
    x = np.ones(3, np.float32)
    module.function("k<float>").launch((1, 3), 1, x, np.float32(4))
    same(x, np.full(3, 7, np.float32))
    module.function("k<float>").launch(1, 1, x, 4.0)
    same(x, np.float32([49, 7, 7]))
    with pytest.raises(kiln.Error, match="has 8 bytes, where the kernel takes 4"):
        module.function("k<float>").launch(1, 1, x, np.float64(4))


class Foreign:
    """An array of a library that has only the standard's functions, in their first version."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __array_namespace__(self):
        return types.SimpleNamespace(from_dlpack=lambda x: Foreign(np.from_dlpack(x)))


def test_any_library_with_dlpack():
    same(kiln.call("add", Foreign(X), X).array, X + X)
    same(kiln.call("add", X, Foreign(X)), X + X)
    with pytest.raises(kiln.Error, match="which may be written"):
        kiln.call("add", X, 1, out=Foreign(X.copy()))


@pytest.mark.parametrize(
    ("call", "kind", "cause"),
    [
        (lambda: kiln.call("ad", X), kiln.Error, "did you mean 'add'"),
        (lambda: kiln.call("gather", X, np.array([3])), kiln.Error, "the index 3 is out of range"),
        (lambda: kiln.call("add", X, 1, out=np.broadcast_to(X, (3, 4))), kiln.Error, "read-only"),
        (lambda: kiln.call("add", X, 2**64), kiln.Error, "does not fit in 64 bits"),
        (lambda: kiln.call("abs", X.astype(complex)), kiln.Error, "has no dtype"),
        (lambda: kiln.call("add", X, [1]), TypeError, "an array or a number, not list"),
        (lambda: kiln.call("add", X, np.str_("1")), TypeError, "an array or a number, not str"),
        (lambda: kiln.call("add", X, np.longdouble(1)), TypeError, "an array or a number"),
        (lambda: kiln.call("sum", X, axes=[0.5]), TypeError, "a list of integers"),
        (lambda: kiln.call("add", 1, 2), TypeError, "`like` or `out`"),
        (lambda: kiln.call("add", X, 1, out=3), TypeError, "an array, not int"),
        (lambda: kiln.Graph().call("abs", X), TypeError, "Graph.input"),
        (lambda: kiln.Runtime(specialise="exact"), kiln.Error, "did you mean 'specialize'"),
    ],
)
def test_refusals(call, kind, cause):
    with pytest.raises(kind, match=cause):
        call()


def test_a_compile_error_has_its_log():
    with pytest.raises(kiln.CompileError) as caught:
        kiln.runtime_for(X).compile("__global__ void k() { nonsense; }", ["k"])
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.kind, "nonsense" in error.log, str(error).endswith(error.log)) == (
        "compile",
        True,
        True,
    )


def test_other_threads_run_during_a_compile(cold_kiln, monkeypatch):
    compiler = WatchedCompiler(cold_kiln)
    monkeypatch.setenv("KILN_HOST_COMPILER", cold_kiln.env["KILN_HOST_COMPILER"])
    messages, results = [], []
    runtime = kiln.Runtime(
        device="host",
        cache_dir=cold_kiln.cache,
        log="info",
        on_log=lambda *each: messages.append(each),
    )
    compiler.hold()
    thread = threading.Thread(target=lambda: results.append(runtime.call("negative", X)))
    thread.start()
    wait_until(compiler.callers)
    compiler.release()
    thread.join()
    same(results[0], -X)
    assert [level for level, text in messages if text.startswith("compiled")] == ["info"]
    assert runtime.stats()["compiled"] == 1
    assert runtime.stats()["compile_seconds"] > 0


def test_a_forked_child_gets_runtimes_of_its_own():
    kiln.call("add", X, 1)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: same(kiln.call("add", X, 1), X + 1)
    )
    child.start()
    child.join()
    assert child.exitcode == 0


def test_the_package_brings_the_command_and_true_stubs(tmp_path):
    version = subprocess.check_output(
        [Path(sys.executable).with_name("kiln"), "--version"], text=True
    )
    assert version.split() == ["kiln", kiln.__version__]
    stubs = (ROOT / "python/kiln/_native.pyi").read_text()
    for name in set(kiln.__all__) & set(dir(kiln._native)):
        members = [each for each in dir(getattr(kiln, name)) if each[0] != "_"]
        assert all(f"def {each}(" in stubs for each in members or [name][: name.islower()])
    assert Path(kiln.__file__).with_name("_native.pyi").read_text() == stubs
