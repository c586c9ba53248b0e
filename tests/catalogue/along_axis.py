"""Reads and writes at places along one axis, and their gradients, in NumPy."""

import numpy as np

from catalogue.indexed import summed
from catalogue.movement import moved
from catalogue.reductions import array_of
from harness import dtypes
from harness.cases import Case, Expected, Laid


def update_slice(operand, update, start, axis=0):
    result, new = array_of(operand).copy(), array_of(update)
    first = int(np.ravel(array_of(start))[0]) % max(result.shape[axis], 1)
    np.moveaxis(result, axis, 0)[first : first + new.shape[axis]] = np.moveaxis(new, axis, 0)
    return moved("update_slice", [operand, update, start], result, axis=axis)


def places_of(shape, indices, axis):
    """The flat place that each index names in a tensor of this shape."""
    places = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    return np.take_along_axis(places, array_of(indices).astype(np.int64), axis)


def sums_at(places, terms, start):
    def total(convert):
        sums = convert(start).copy()
        np.add.at(sums.reshape(-1), places, convert(np.broadcast_to(terms, places.shape)))
        return sums

    return summed(total, start.dtype)


def take_along_axis(operand, indices, axis=0):
    x = array_of(operand)
    result = x.ravel()[places_of(x.shape, indices, axis)]
    return moved("take_along_axis", [operand, indices], result, axis=axis)


def last_writers(shape, places):
    """For each element, the flat number of the last update to it, or -1."""
    writers = np.full(np.prod(shape, dtype=int), -1)
    np.maximum.at(writers, places.ravel(), np.arange(places.size))
    return writers


def scatter(operand, indices, updates, axis=0):
    result = array_of(operand).copy()
    places = places_of(result.shape, indices, axis)
    writers = last_writers(result.shape, places)
    new = np.broadcast_to(array_of(updates), places.shape).ravel()
    result.reshape(-1)[writers >= 0] = new[writers[writers >= 0]]
    return moved("scatter", [operand, indices, updates], result, axis=axis)


def scatter_add(operand, indices, updates, axis=0):
    x = array_of(operand)
    expected = sums_at(places_of(x.shape, indices, axis), array_of(updates), x)
    return Case("scatter_add", [operand, indices, updates], [expected], {"axis": axis})


def gradient(rng, forward):
    """For updates that are not broadcast."""
    x = array_of(forward.inputs[0])
    g = dtypes.random(rng, x.dtype, forward.expected[0].values.shape)
    places = places_of(x.shape, forward.inputs[1], forward.attrs["axis"])
    if forward.op == "take_along_axis":
        expected = [sums_at(places, g, np.zeros(x.shape, x.dtype))]
    else:
        writers = last_writers(x.shape, places)
        adds = forward.op == "scatter_add"
        counts = adds | (writers[places] == np.arange(places.size).reshape(places.shape))
        stays = adds | (writers < 0).reshape(x.shape)
        expected = [Expected(each, x.dtype) for each in (g * stays, g.ravel()[places] * counts)]
    return Case(f"{forward.op}_backward", [g, *forward.inputs], expected, forward.attrs)


def by_indices(rng, operand, indices, axis):
    """Each of the three operators that take indices, and their gradients."""
    x = array_of(operand)
    updates = dtypes.random(rng, x.dtype, places_of(x.shape, indices, axis).shape)
    forwards = [
        take_along_axis(operand, indices, axis),
        scatter(operand, indices, updates, axis),
        scatter_add(operand, indices, updates, axis),
    ]
    return forwards + [gradient(rng, each) for each in forwards if dtypes.is_float(x.dtype)]


def cases(dtype):
    rng = np.random.default_rng(0)
    x = dtypes.random(rng, dtype, (2, 6, 4))
    return [
        update_slice(x, dtypes.random(rng, dtype, (2, 2, 4)), np.array([-3], np.int8), 1),
        *by_indices(rng, x, rng.integers(-2, 2, (2, 5, 4)).astype(np.int16), -2),
    ]


def random_cases(rng, x, laid):
    axis = int(rng.integers(x.ndim))
    extent = x.shape[axis]
    count = int(rng.integers(1, extent + 1))
    update = dtypes.random(rng, x.dtype, [*x.shape[:axis], count, *x.shape[axis + 1 :]])
    shape = [int(rng.choice([1, n, n])) for n in x.shape]
    shape[axis] = int(rng.choice([1, count, 2 * extent]))
    return [
        update_slice(laid, update, int(rng.integers(extent - count + 1)), axis),
        *by_indices(rng, laid, rng.integers(-extent, extent, shape), axis),
    ]


def path_cases():
    rng = np.random.default_rng(8)
    cache = dtypes.random(rng, dtypes.BFLOAT16, (2, 3, 20, 16))
    by_key = Laid(cache, {"strides": [960, 16, 48, 1]})
    table = dtypes.random(rng, dtypes.FLOAT32, (300, 8))
    return {
        "slices that are written": [
            update_slice(by_key, cache[:, :, :1] + cache[:, :, 1:2], np.array(7), 2),
            update_slice(cache, cache[..., :5], 3, 3),
        ],
        "scatters of rows": [
            scatter(cache, np.array([4, -1]).reshape(2, 1, 1, 1), cache[:, :, :1], 2),
            scatter_add(table, rng.integers(0, 3, (900, 1)), np.tile(table, (3, 1))),
            scatter(table, rng.integers(0, 300, (90, 8)), table[:90]),
        ],
    }


HUGE = [
    {
        "op": "update_slice",
        "inputs": [{"dtype": "u8", "shape": [3, n, 2**30]} for n in (2, 1)] + [1],
        "attrs": {"axis": 1},
    }
]
