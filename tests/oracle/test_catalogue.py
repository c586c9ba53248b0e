"""Fills, random numbers, indices, segments, order, metrics and batch normalisation."""

import numpy as np
import pytest

from catalogue import indexed, layouts, metrics, order, randomness
from harness import dtypes
from harness.cases import Case, Expected, Laid

BOTH = ("exact", "dynamic")


@pytest.mark.parametrize(
    "group", [indexed, metrics, order, randomness], ids=lambda group: group.__name__
)
@pytest.mark.parametrize("dtype", dtypes.ALL, ids=str)
def test_operators(runner, full, group, dtype):
    if not full and (runner.device == "host64") != (dtype.name in ("bool", "float64")):
        pytest.skip("without --full, the wave sizes share the dtypes")
    if not full and dtype.name not in ("bool", "int32", "bfloat16", "float64"):
        pytest.skip("a few dtypes are enough without --full")
    runner.check_many(group.cases(dtype))


@pytest.mark.parametrize("part", range(4))
def test_random_layouts(runner, full, part):
    for seed in range(part, 240 if full else 8, 4):
        rng = np.random.default_rng(seed)
        shape = layouts.random_shape(rng, int(rng.integers(2, 5)), int(rng.choice([300, 30000])))
        x = dtypes.random(rng, dtypes.ALL[rng.integers(13)], shape)
        laid = Laid(x, layouts.random_layout(rng, x))
        axis = int(rng.integers(x.ndim))
        makers = [
            [order.cumsum(laid, axis), randomness.dropout(laid, 0.5, seed)],
            order.sorts(laid, axis, bool(rng.integers(2))),
            [
                indexed.sparse_to_dense(rng.integers(-9, 9, shape[:axis]), laid, 9),
                *order.runs(laid),
            ],
            [
                indexed.reverse_packed(laid, rng.integers(0, shape[0] + 1, shape[1])),
                metrics.summarize(laid),
            ],
        ]
        cases = makers[part]
        runner.check(cases, [BOTH[seed // 4 % 2]])


def test_the_oracle_gives_philoxs_published_answers():
    assert randomness.philox(0, [[0] * 4]).tolist() == [
        [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]
    ]
    assert randomness.philox(2**64 - 1, [[2**32 - 1] * 4]).tolist() == [
        [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]
    ]


def test_a_seed_may_be_an_input(runner):
    drawn = runner.data("random_int", shape=[9], max=10**6, seed=12)
    assert runner.data("random_int", 5, shape=[9], max=10**6, seed=7) == drawn
    assert runner.data("random_int", [12], shape=[9], max=10**6) == drawn
    assert runner.data("random_int", 13, shape=[9], max=10**6) != drawn


def test_normal_numbers_have_normal_moments(runner):
    x = np.array(runner.data("random_normal", shape=[2**17]))
    assert [np.mean(x**power) for power in (1, 2, 3, 4)] == pytest.approx([0, 1, 0, 3], abs=0.06)


def test_lengths_that_the_data_gives(runner):
    picks, values = np.array([5, 1, 5]), np.array([[1, 2], [3, 4], [5, 6]], np.int8)
    runner.check(
        [indexed.sparse_to_dense(picks, values), indexed.lengths_range(np.array([2, 0, 3]))]
    )
    x = np.array([3, 1, 3, 2, 1])
    runner.check(
        [Case("unique_consecutive", [(order.sorts(x)[0], 0)], [Expected(np.unique(x), x.dtype)])]
    )


def test_such_a_result_feeds_another_operator_only_with_a_size(runner):
    steps = [
        {"op": "unique_consecutive", "inputs": [[1, 1, 2]], "outputs": ["u"]},
        {"op": "sum", "inputs": ["u"], "outputs": ["y"]},
    ]
    assert "the attribute 'size'" in runner.reply({"ops": steps})["error"]["message"]
    steps[0] |= {"attrs": {"size": 3}, "outputs": ["u", "count"]}
    assert runner.reply({"ops": steps})["outputs"][0]["data"] == [3]


def test_empty_tensors(runner):
    none, rows = np.zeros(0, np.int64), np.zeros((0, 3), np.float32)
    table = np.ones((2, 3), np.float32)
    runner.check(
        [
            order.cumsum(rows, 1),
            *order.sorts(rows.T),
            *order.runs(rows),
            *order.runs(rows, 2),
            *order.runs(table, 0),
            order.nms(np.zeros((0, 4), np.float32), none, 0.5, size=2),
            indexed.sparse_to_dense(none, rows, 2),
            indexed.one_hot(none, 3, rows.dtype),
            indexed.find(none, np.arange(2)),
            indexed.find(np.arange(2), none),
            indexed.lengths_pad(rows, np.zeros(2, np.int64), 2),
            indexed.lengths_pad(rows, none, 2),
            indexed.lengths_range(none),
            indexed.lengths_range(np.zeros(2, np.int64)),
            indexed.reverse_packed(rows, np.zeros(3, np.int64)),
            indexed.sparse_update("sparse_normalize", table, none, norm=1, use_max_norm=True),
            metrics.accuracy(rows, none),
            metrics.lp_norm(rows),
            randomness.dropout(rows, 0.5, 0),
            randomness.filled("arange", none, stop=-3),
        ]
    )


def test_repeated_indices_give_the_same_bits_on_every_run(runner):
    values = {"dtype": "float32", "shape": [20000, 4], "random": {"seed": 1}}
    indices = {"dtype": "int32", "shape": [20000], "random": {"seed": 2, "low": 0, "high": 5}}
    table = {"dtype": "float32", "shape": [5, 4], "random": {"seed": 3}}
    for op, inputs, attrs in [
        ("sparse_to_dense", [indices, values], {"rows": 5}),
        ("gather_backward", [values, table, indices], {}),
        ("sparse_lp_regularize", [table, indices], {}),
        ("sparse_normalize", [table, indices], {}),
    ]:
        assert (
            len({tuple(runner.data(op, *inputs, **attrs)) for _ in range(20 if runner.full else 2)})
            == 1
        )


def test_a_sparse_update_in_place(runner):
    request = {
        "op": "sparse_lp_regularize",
        "inputs": [[[8.0], [8.0], [8.0]], [2, 0, 2]],
        "attrs": {"lambda": 3, "p": 1},
    }
    assert runner.reply(request | {"outputs": [{"in_place": 0}]})["outputs"][0]["data"] == [5, 8, 2]


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "cause"),
    [
        ("one_hot", [[0, 3]], {"depth": 3}, "the index 3 is out of range for an axis of 3"),
        ("sparse_to_dense", [[0, -3], [1, 2]], {"rows": 2}, "the index -3 is out of range"),
        ("sparse_to_dense", [[2**50], [1]], {}, "past the limit"),
        ("gather_backward", [[1.0], [1.0], [2**40]], {}, f"the index {2**40} is out of range"),
        ("sparse_normalize", [[[1.0]], [1]], {}, "the index 1 is out of range"),
        ("multi_class_accuracy", [[[1, 2]], [2]], {}, "the index 2 is out of range"),
        ("lengths_pad", [[1, 2, 3], [3]], {"length": 2}, "the length 3 is not from 0 to 2"),
        ("lengths_pad", [[1, 2, 3], [2, 2]], {"length": 2}, "the lengths add up to 4, not 3"),
        ("lengths_range", [[1, -1]], {}, "the length -1 is not from 0"),
        ("lengths_range", [[1, 2]], {"size": 4}, "the lengths add up to 3, not 4"),
        ("reverse_packed_segments", [[[1], [2]], [3]], {}, "the length 3 is not from 0 to 2"),
        ("enforce_finite", [[1.0, "inf"]], {}, "element 1 is not finite"),
        ("sparse_to_dense", [[0, 1], [1]], {}, "must start with the indices"),
        ("find", [[[1]], [1]], {}, "must be a vector"),
        ("arange", [], {"stop": 1, "step": 0}, "a step other than 0"),
        ("arange", [], {"stop": 1e30}, "past the limit"),
        ("full", [], {"shape": [1], "dtype": "int8", "value": 300}, "300"),
        ("diagonal_fill", [], {"shape": [2, 2, 3]}, "that are equal"),
        ("random_int", [], {"shape": [1], "min": 2}, "min <= max"),
        ("random_msra", [], {"shape": [3]}, "rank 2 or more"),
        ("dropout", [[1.0]], {"ratio": 2}, "ratio <= 1"),
        ("dropout", [[1.0], 0.5], {}, "an integer for a seed"),
        ("nms", [[[1, 2, 3]]], {"threshold": 0.5}, "rows of 4 or 5"),
        ("col2im", [[[[1, 2]]]], {"kernel": 1, "shape": [3]}, "has columns of [1, 1, 3]"),
        ("batch_norm", [[[1, 2]], [1], 0, 0, 1], {}, "the scale must have the shape [2]"),
        ("batch_norm", [[[1, 2]], 1, 0, 0, 1], {"training": True}, "more than one value"),
        ("lp_norm", [[1]], {"p": 3}, "a p of 1 or 2"),
    ],
)
def test_refusals(once, op, inputs, attrs, cause):
    assert cause in once.error(op, *inputs, **attrs)
    assert once.data("copy", [1]) == [1]
