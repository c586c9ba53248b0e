"""top_k, as the start of a stable sort in NumPy."""

import numpy as np

from catalogue.movement import moved
from catalogue.order import repetitive, stable_order
from catalogue.reductions import array_of
from harness import dtypes
from harness.cases import Laid


def top_k(operand, k, axis=-1, largest=True):
    x = array_of(operand)
    order = stable_order(x, axis, largest).take(np.arange(k), axis)
    results = [np.take_along_axis(x, order, axis), order]
    return moved("top_k", [operand], results, k=k, axis=axis, largest=largest)


def awkward_rows(rng, dtype, length):
    """Edge values with ties, then rows that are constant, rising, falling and mostly masked."""
    x = dtypes.random(rng, dtype, length)
    rising = x[stable_order(x, 0, False)]
    lowest = np.array(-np.inf).astype(dtype) if dtypes.is_float(dtype) else rising[0]
    masked = np.where(rng.random(length) < 5 / length, x, lowest)
    edges = rng.permutation(repetitive(rng, dtype, length))
    return np.stack([edges, np.full_like(x, x[0]), rising, rising[::-1], masked])


def cases(dtype):
    x = awkward_rows(np.random.default_rng(0), dtype, 203)
    return [top_k(x, 20), top_k(x, 7, -1, False), top_k(x, 3, 0)]


def path_cases():
    rng = np.random.default_rng(3)

    def rows(dtype, length, **layout):
        return Laid(awkward_rows(rng, np.dtype(dtype), length), layout)

    return {
        "selections by a wave": [top_k(rows("bfloat16", 301, align=2), 8)],
        "selections that cut their pool": [top_k(rows("float64", 8101, align=8), 300, 1, False)],
        "selections in rounds": [top_k(rows("float32", 17003), 50)],
        "selections that no pool holds": [top_k(rows("int16", 34001).array[:3], 2049)],
    }


HUGE = [
    {"op": "top_k", "inputs": [{"dtype": "i8", "shape": [2**32 + 5]}], "attrs": {"k": k}}
    for k in (5, 5000)
]
