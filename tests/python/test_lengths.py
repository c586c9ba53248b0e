"""Graphs from dtypes and shapes alone, and plans for a range of lengths."""

import operator
import pickle

import numpy as np
import pytest

kiln = pytest.importorskip("kiln._native") and pytest.importorskip("kiln")

X = np.arange(24, dtype=np.float32).reshape(6, 4)


def same(found, wanted):
    np.testing.assert_array_equal(found, wanted, strict=True)


def rows():
    graph = kiln.Graph()
    n = graph.length("n", 0, 5)
    return graph, n, graph.input(dtype="float32", shape=(n, 4))


def test_an_input_needs_no_array():
    graph = kiln.Graph()
    for dtype in ("f16", np.float16, np.dtype("float16")):
        node = graph.input(dtype=dtype, shape=[np.int64(2), 3])
        assert (node.dtype, node.shape) == ("float16", (2, 3))
    assert graph.input(dtype="bfloat16", shape=()).shape == ()

    graph = kiln.Graph()
    x = graph.input(dtype=np.float32, shape=(3, 6), strides=(1, 4), align=4)
    same(kiln.runtime_for(X).prepare(graph, graph.call("negative", x))(X.T[1:]), -X.T[1:])


def test_one_plan_serves_a_range():
    graph, n, x = rows()
    assert (n.name, x.shape) == ("n", (5, 4))
    runtime = kiln.Runtime(device="host")
    plan = runtime.prepare(graph, graph.call("add", x, graph.input(1.0)))
    prepared = runtime.stats()["compiled"]
    for length in (3, 0, 5, 1, 2, 4, 3):
        same(plan(X[:length], 2.0), X[:length] + 2)
    same(plan.at(n=np.int64(2))(X[:2], 1.0), X[:2] + 1)
    assert runtime.stats()["compiled"] == prepared

    for call, cause in [
        (lambda: plan(X, 1.0), "'n' is 6, outside its range from 0 to 5"),
        (lambda: plan(X[:2], 1.0, out=X[:3].copy()), r"prepared for float32 \[2, 4\]$"),
        (lambda: plan.at(n=2)(X[:3], 1.0), r"prepared for float32 \[2, 4\]$"),
        (lambda: plan.at(m=2), "unknown length 'm'"),
        (lambda: plan.at(), "'n' needs a value"),
        (lambda: plan.at(n=2).at(n=2), "no length named 'n'"),
    ]:
        with pytest.raises(kiln.Error, match=cause):
            call()
    with pytest.raises(TypeError, match="an integer, not float"):
        plan.at(n=2.0)


def test_a_length_in_strides():
    graph = kiln.Graph()
    x = graph.input(dtype="float32", shape=(2, 2), strides=(graph.length("pitch", 3, 4), 1))
    plan = kiln.runtime_for(X).prepare(graph, graph.call("negative", x))
    for view in (X[:2, :2], X.reshape(8, 3)[:2, :2]):
        same(plan(view), -view)


def test_a_length_that_only_attributes_show():
    graph = kiln.Graph()
    n = graph.length("n", 2, 3)
    head = graph.call("slice", graph.input(X[0]), starts=[0], ends=[n])
    total = graph.call("add", head, graph.call("arange", stop=n, dtype="float32"))
    plan = kiln.runtime_for(X).prepare(graph, total)
    for length in (2, 3):
        same(plan.at(n=length)(X[1]), X[1, :length] + np.arange(length, dtype=np.float32))
    with pytest.raises(kiln.Error, match="'n' needs a value.*Plan.at"):
        plan(X[1])


def test_a_length_has_no_arithmetic():
    _, n, _ = rows()
    for name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow"):
        for pair in [(n, 2), (2, n), (n, n), (np.int64(2), n)]:
            with pytest.raises(TypeError, match="no arithmetic on the length 'n'"):
                getattr(operator, name)(*pair)
    for use in (operator.neg, int, range):
        with pytest.raises(TypeError, match="[Ll]ength"):
            use(n)


def test_an_expression_stands_where_a_length_does():
    graph = kiln.Graph()
    n = graph.length("n", 1, 3)
    x = graph.input(dtype="float32", shape=(n, 4))
    flat = graph.call("reshape", x, shape=[graph.length("4 * n")])
    tail = graph.call("slice", flat, starts=[graph.length("ceil_div(n, 2)")], ends=[99])
    plan = pickle.loads(pickle.dumps(kiln.runtime_for(X).prepare(graph, tail)))
    for length in (1, 2, 3):
        rows = np.arange(4 * length, dtype=np.float32).reshape(length, 4)
        same(plan(rows), rows.ravel()[(length + 1) // 2 :])


def test_a_length_stands_nowhere_else():
    graph, n, x = rows()
    for use in [
        lambda: graph.call("add", x, n),
        lambda: graph.input(n),
        lambda: kiln.call("add", X, n),
        lambda: kiln.call("arange", stop=n, like=X),
        lambda: kiln.call("reshape", X, shape=(n, -1)),
    ]:
        with pytest.raises(TypeError, match="the length 'n', which stands only in its graph's"):
            use()

    other, _, y = rows()
    for use in [
        lambda: other.input(dtype="int8", shape=(n,)),
        lambda: other.input(dtype="int8", shape=(2,), strides=(n,)),
        lambda: other.call("arange", stop=n),
        lambda: other.call("reshape", y, shape=[n, 4]),
        lambda: kiln.runtime_for(X).prepare(other, y, layouts=[{"strides": (1, n)}]),
    ]:
        with pytest.raises(kiln.Error, match="'n' belongs to another graph"):
            use()


@pytest.mark.parametrize(
    ("use", "kind", "cause"),
    [
        (lambda g: g.input(), TypeError, "`dtype` and `shape`"),
        (lambda g: g.input(dtype="f32"), TypeError, "`dtype` and `shape`"),
        (lambda g: g.input(X, align=4), TypeError, "an example alone"),
        (lambda g: g.input(dtype="f32", shape=3), TypeError, "a list of integers, not int"),
        (lambda g: g.input(dtype="f32", shape=("n",)), TypeError, "a list of integers, not str"),
        (lambda g: g.input(dtype="f32", shape=(), align=-4), TypeError, "`align`"),
        (lambda g: g.input(dtype="f32", shape=(), align=3), kiln.Error, "power of two"),
        (lambda g: g.input(dtype="f32", shape=(-1,)), kiln.Error, "negative"),
        (lambda g: g.input(dtype="f32", shape=(2,), strides=(1, 1)), kiln.Error, "do not match"),
        (lambda g: g.input(dtype="f33", shape=()), kiln.Error, "f33"),
        (lambda g: g.length("2 * n"), kiln.Error, "no length yet"),
        (lambda g: [g.length("n", 1, 2), g.length("2 * m")], kiln.Error, "'m'"),
        (lambda g: [g.length("n", 1, 2), g.length("1 / (n - 2)")], kiln.Error, "by zero"),
        (lambda g: g.length("n", 3, 2), kiln.Error, "is empty"),
        (lambda g: [g.length("n", 1, 2) for _ in range(2)], kiln.Error, "named twice"),
    ],
)
def test_refusals(use, kind, cause):
    with pytest.raises(kind, match=cause):
        use(kiln.Graph())
