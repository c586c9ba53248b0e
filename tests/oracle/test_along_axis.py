"""update_slice, take_along_axis and the scatters, and what they cost in place."""

import numpy as np
import pytest

from catalogue import along_axis, gradients, layouts
from harness import dtypes
from harness.cases import Case, Expected, Laid
from harness.interpreter import softmax
from harness.tunables import explain

BOTH = ("exact", "dynamic")


@pytest.mark.parametrize("dtype", dtypes.ALL, ids=str)
def test_operators(runner, full, dtype):
    if not full and dtype.name != ("bool" if runner.device == "host64" else "float16"):
        pytest.skip("two dtypes are enough without --full")
    runner.check_many(along_axis.cases(dtype))


def test_random_layouts(runner, full):
    for seed in range(runner.device == "host64", 200 if full else 2, 2):
        rng = np.random.default_rng(seed)
        shape = layouts.random_shape(rng, int(rng.integers(1, 5)), int(rng.choice([300, 9000])))
        x = dtypes.random(rng, dtypes.ALL[rng.integers(13)], shape)
        cases = along_axis.random_cases(rng, x, Laid(x, layouts.random_layout(rng, x)))
        runner.check(cases, [BOTH[seed // 2 % 2]])


def test_the_gradients_oracle_is_the_slope_of_the_forward_one():
    x, updates = np.random.default_rng(0).standard_normal((2, 4, 3))
    at = np.array([[0, 1, 2], [0, -1, 2], [3, 3, 2], [0, 0, 0]])
    for make, inputs in [
        (along_axis.take_along_axis, (x, at)),
        (along_axis.scatter, (x, at, updates)),
        (along_axis.scatter_add, (x, at, updates)),
    ]:
        closed = along_axis.gradient(np.random.default_rng(0), make(*inputs)).expected
        for slope, own in zip(
            gradients.by_differences(make, *inputs).expected, closed, strict=True
        ):
            slope.check(own.values.astype(x.dtype), "the oracle")


def test_broadcasts_and_empty_tensors(runner):
    x, none = np.array([[1, 2, 3]], np.float32), np.zeros((1, 0), np.int64)
    at = np.array([[2, 2], [0, -1]])
    runner.check(
        [
            *along_axis.by_indices(np.random.default_rng(0), x, none, 1),
            along_axis.update_slice(x, none.astype(x.dtype), 3, 1),
            along_axis.take_along_axis(x, at, 1),
            along_axis.gradient(np.random.default_rng(0), along_axis.take_along_axis(x, at, 1)),
            along_axis.scatter(x, at[1:], 7, 1),
        ]
    )


def step(op, inputs, output, **attrs):
    return {"op": op, "inputs": inputs, "attrs": attrs, "outputs": [output]}


def graph(inputs, steps, **outputs):
    """Each output is in the place of the input that it is given, or of none."""
    listed = [{"name": name} | ({"in_place": x} if x else {}) for name, x in outputs.items()]
    return {"inputs": inputs, "ops": steps, "outputs": listed}


def outcome(runner, request):
    reply = runner.reply(request)
    assert "error" not in reply, reply
    return [output["data"] for output in reply["outputs"]], reply["stats"]


def decode_step(k, v, new, at):
    """The keys' cache is seen through its strides, and the values' through transposes."""
    steps = [
        step("multiply", ["new", 2], "key"),
        step("update_slice", ["k", "key", "at"], "keys", axis=1),
        step("transpose", ["v"], "by_head", axes=[1, 0, 2]),
        step("update_slice", ["by_head", "new", "at"], "values", axis=1),
        step("transpose", ["values"], "by_key", axes=[1, 0, 2]),
        step("multiply", ["keys", "values"], "products"),
        step("sum", ["products"], "y", axes=[2]),
    ]
    return graph({"k": k, "v": v, "new": new, "at": at}, steps, keys="k", by_key="v", y=None)


def test_a_decode_step_writes_both_caches_in_one_launch(runner):
    k, v = np.arange(96).reshape(2, 6, 8), np.arange(96).reshape(6, 2, 8) % 7
    new = np.arange(16).reshape(2, 1, 8) - 20
    for at in (4, 0, -1):
        request = decode_step(
            {"data": k.tolist(), "strides": [8, 16, 1]}, v.tolist(), new.tolist(), at
        )
        found, stats = outcome(runner, request)
        k[:, at], v[at] = 2 * new[:, 0], new[:, 0]
        y = (k * v.transpose(1, 0, 2)).sum(2)
        assert found == [each.ravel().tolist() for each in (k, v, y)]
        assert stats["launches"] == 2
        assert at == 4 or stats["compiled"] == 0


def test_the_launch_that_writes_does_not_grow_with_the_cache(kiln):
    def writes(slots):
        shapes = [[8, slots, 128], [slots, 8, 128], [8, 1, 128]]
        tensors = [{"dtype": "bf16", "shape": shape} for shape in shapes]
        (plan,) = explain(kiln, [decode_step(*tensors, {"dtype": "i32", "shape": [1]})], "sm_90")
        assert plan["workspace_bytes"] == 0
        return [kernel["grid"] for kernel in plan["kernels"] if "scatter" in kernel["name"]]

    assert writes(2048) == writes(16384) == [[1, 1, 1]]


def attend(q, k, v, bias=0):
    return softmax(q @ k.swapaxes(-1, -2) + bias) @ v


def test_attention_reads_a_cache_where_it_was_just_written(runner):
    q, new, cache = (np.random.default_rng(n).standard_normal((1, 2, n, 8)) for n in (1, 2, 9))
    inputs = {
        "q": q.tolist(),
        "new": new.tolist(),
        "cache": {"data": cache.tolist(), "strides": [144, 8, 16, 1]},
        "length": [6],
    }
    steps = [
        step("subtract", ["length", 2], "at"),
        step("update_slice", ["cache", "new", "at"], "kv", axis=2),
        step("attention", ["q", "kv", "kv", "length"], "y", scale=1),
    ]
    (written, y), stats = outcome(runner, graph(inputs, steps, kv="cache", y=None))
    cache[:, :, 4:6] = new
    assert written == pytest.approx(cache.ravel(), rel=1e-6)
    assert y == pytest.approx(attend(q, cache[:, :, :6], cache[:, :, :6]).ravel(), abs=1e-5)
    assert stats["launches"] == 2


def test_a_bias_that_is_taken_along_an_axis_joins_attention(runner):
    rng = np.random.default_rng(0)
    x, table = rng.standard_normal((1, 2, 24, 8)) / 2, rng.standard_normal((1, 2, 24, 5))
    steps = [
        step("arange", [], "key", stop=24),
        step("reshape", ["key"], "query", shape=[1, 1, 24, 1]),
        step("subtract", ["query", "key"], "distance"),
        step("clip", ["distance"], "bucket", min=0, max=4),
        step("take_along_axis", ["table", "bucket"], "bias", axis=3),
        step("matmul", ["x", "x"], "products", transpose_b=True),
        step("add", ["products", "bias"], "scores"),
        step("softmax", ["scores"], "weights"),
        step("matmul", ["weights", "x"], "y"),
    ]
    (y,), stats = outcome(runner, graph({"x": x.tolist(), "table": table.tolist()}, steps, y=None))
    buckets = np.clip(np.arange(24)[:, None] - np.arange(24), 0, 4)[None, None]
    wanted = attend(x, x, x, np.take_along_axis(table, buckets, 3))
    assert y == pytest.approx(wanted.ravel(), abs=1e-5)
    assert stats["launches"] <= 2


@pytest.mark.parametrize(("reads_early", "launches"), [(True, 4), (False, 5)])
def test_a_chain_of_updates_is_copied_only_if_a_link_is_read_later(runner, reads_early, launches):
    steps = [step("update_slice", ["x", [7, 8], 1], "a"), step("update_slice", ["a", [9], 2], "b")]
    steps.insert(1 if reads_early else 2, step("cumsum", ["a"], "s", axis=0))
    steps.append(step("update_slice", ["b", [5], -1], "c"))
    found, stats = outcome(runner, graph({"x": [1, 2, 3, 4]}, steps, c="x", s=None))
    assert found == [[1, 7, 9, 5], [1, 8, 16, 20]]
    assert stats["launches"] == launches + (0 if reads_early else 1)


def test_an_update_may_come_from_the_tensor_that_it_goes_into(runner):
    steps = [
        step("slice", ["x"], "head", starts=[0], ends=[3]),
        step("update_slice", ["x", "head", 1], "y"),
    ]
    found, stats = outcome(runner, graph({"x": [1, 2, 3, 4, 5]}, steps, y="x"))
    assert (found, stats["launches"]) == ([[1, 1, 2, 3, 5]], 2)


def test_the_old_tensor_may_be_read_after_its_update(runner):
    steps = [step("update_slice", ["x", [9], 1], "y"), step("subtract", ["y", "x"], "change")]
    found, _ = outcome(runner, graph({"x": [1, 2, 3]}, steps, y="x", change=None))
    assert found == [[1, 9, 3], [0, 7, 0]]


@pytest.mark.parametrize(
    ("op", "wanted"), [("scatter", [8, 2, 9, 4]), ("scatter_add", [9, 2, 19, 4])]
)
def test_a_scatter_in_place_saves_the_copy(runner, op, wanted):
    request = {"op": op, "inputs": [[1, 2, 3, 4], [2, 0, -2], [7, 8, 9]]}
    (apart, more), (in_place, fewer) = (
        outcome(runner, request | {"outputs": [output]}) for output in ({}, {"in_place": 0})
    )
    assert apart == in_place == [wanted]
    assert fewer["launches"] == more["launches"] - 1


@pytest.mark.parametrize(
    ("op", "inputs", "cause"),
    [
        ("update_slice", [[1, 2, 3], [4, 5], 2], "the index 3 is out of range for an axis of 3"),
        ("update_slice", [[1, 2, 3], [4, 5], -1], "the index 3 is out of range"),
        ("update_slice", [[1, 2, 3], [4, 5], -4], "the index -4 is out of range"),
        ("update_slice", [[1, 2, 3], [4, 5], 2**63 - 1], f"the index {2**63 - 1} is out of range"),
        ("update_slice", [[1], [4, 5], 0], "an update of 2 is out of range"),
        ("update_slice", [[1], [4], [0, 0]], "one element"),
        ("update_slice", [[1], [4], 0.0], "must be integers"),
        ("update_slice", [[1], [0.5], 0], "cannot write float32 into int64"),
        ("update_slice", [[[1, 2]], [[1, 2, 3]], 0], "apart from axis 0"),
        ("take_along_axis", [[1, 2], [0, 2]], "the index 2 is out of range"),
        ("take_along_axis", [[[1, 2]], [0]], "the rank of x"),
        ("scatter", [[1, 2, 3, 4], [2, 0, -5], [7, 8, 9]], "the index -5 is out of range"),
        ("scatter", [[], [0], 1], "every index is out of range"),
        ("scatter", [[1, 2], [0, 1], [1, 2, 3]], "updates: the shape [3] does not broadcast"),
        ("scatter_add", [[1, 2, 3, 4], [2, 0, 4], [7, 8, 9]], "the index 4 is out of range"),
    ],
)
def test_refusals(once, op, inputs, cause):
    assert cause in once.error(op, *inputs)


def random_updates(rng):
    """Updates of two caches and of their earlier versions, among reads of any of them. Returns the
    request, and what NumPy makes of it."""
    values = {name: rng.integers(0, 99, (4, 4)) for name in ("x", "y", "new")}
    inputs, steps, latest = {name: x.tolist() for name, x in values.items()}, [], ["x", "y"]

    def add(op, operands, result, **attrs):
        steps.append(step(op, operands, f"t{len(steps)}", **attrs))
        values[steps[-1]["outputs"][0]] = result
        return steps[-1]["outputs"][0]

    def any_square():
        return str(rng.choice([name for name, x in values.items() if x.shape == (4, 4)]))

    for kind in rng.integers(0, 7, 9):
        which, axis, start = (int(rng.integers(n)) for n in (2, 2, 3))
        old = latest[which] if rng.random() < 0.85 else any_square()
        if kind == 0:
            add("cumsum", [old], values[old].cumsum(axis), axis=axis)
        elif kind == 1:
            other = any_square()
            add("add", [old, other], values[old] + values[other])
        elif kind == 2:
            latest[which] = add("transpose", [old], values[old].T)
        else:
            source = "new" if rng.random() < 0.5 else any_square()
            part = values[source].take([1, 2], axis)
            update = add("slice", [source], part, starts=[1], ends=[3], axes=[axis])
            result = along_axis.update_slice(values[old], part, start, axis).expected[0].values
            latest[which] = add("update_slice", [old, update, start], result, axis=axis)
    outputs = {any_square(): None for _ in range(2)} | dict(zip(latest, "xy", strict=True))
    return graph(inputs, steps, **outputs), [values[name].ravel().tolist() for name in outputs]


def test_random_graphs_of_updates_in_place(runner, full):
    for seed in range(runner.device == "host64", 600 if full else 4, 2):
        request, wanted = random_updates(np.random.default_rng(seed))
        assert outcome(runner, request)[0] == wanted, seed


def beside_an_update(seed):
    """Part of a tensor goes to a cache, and a part some times as large to a stored map."""
    rng = np.random.default_rng(seed)
    dtype = np.dtype(["float16", "int32"][seed % 2])
    batch, heads, times, width = (
        int(rng.choice(each)) for each in ([1, 3], [1, 2], [1, 3, 4], [5, 8])
    )
    x = dtypes.random(rng, dtype, (batch, heads * (1 + times), 2, width))
    cache = dtypes.random(rng, dtype, (batch, heads, 7, width))
    parts = Case("split", [x], [None, None], {"axis": 1, "sizes": [heads, heads * times]})
    update = along_axis.update_slice(cache, x[:, :heads], np.array(rng.integers(6)), 2)
    update.inputs[1] = (parts, 0)
    pieces = [dtypes.random(rng, dtype, (size,)) for size in (2, width - 2)]
    floors = Case("concat", pieces, [None], {"axis": 0})
    raised = Case("maximum", [(parts, 1), (floors, 0)], [None])
    order = rng.permutation(width)
    wanted = Expected(np.maximum(x[:, heads:], np.concatenate(pieces))[..., order], dtype)
    reader = Case("gather", [(raised, 0), order], [wanted], {"axis": 3})
    # Either may come first.
    return [raised, update, reader] if seed % 3 else [update, reader]


def test_a_small_map_shares_the_kernel_of_an_update(once, full):
    for seed in range(48 if full else 4):
        assert once.check(beside_an_update(seed))["launches"] == 3, seed
