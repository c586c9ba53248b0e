"""The least set of requests that reaches every functor and every kernel path."""

import functools

import numpy as np

from catalogue import (
    along_axis,
    attention,
    attention_gradients,
    contractions,
    elementwise,
    fused_loads,
    gradients,
    group_norms,
    indexed,
    layouts,
    likelihood,
    metrics,
    movement,
    order,
    persistent,
    quantised,
    randomness,
    reductions,
    resampling,
    selection,
    spelled_attention,
    thin,
)
from harness.cases import as_request

# A functor sees bool, a signed or an unsigned integer, float or double.
COMPUTE_TYPES = [np.dtype(name) for name in ("bool", "int32", "uint64", "float32", "float64")]
#: Requests that need 64-bit indices. They are too large to run without a GPU.
HUGE = reductions.HUGE + movement.HUGE + order.HUGE + layouts.HUGE + contractions.HUGE + thin.HUGE
HUGE += attention.HUGE + attention_gradients.HUGE + selection.HUGE
HUGE += resampling.HUGE + along_axis.HUGE


@functools.cache
def elementwise_cases():
    return [
        *(elementwise.cases(dtype) for dtype in COMPUTE_TYPES),
        *(
            elementwise.cast_cases(np.dtype(name))
            for name in ("int8", "float16", "bfloat16", "float64")
        ),
    ]


@functools.cache
def functor_cases():
    return [
        *elementwise_cases(),
        *(reductions.cases(np.dtype(name)) for name in ("int32", "float32", "float64")),
        movement.cases(np.dtype("float16")),
        [movement.custom_case()],
        quantised.cases(),
        *(gradients.unary_cases(dtype) for dtype in COMPUTE_TYPES[3:]),
        gradients.cases(np.dtype("float32")),
        *(randomness.cases(dtype) for dtype in COMPUTE_TYPES[2:]),
        *(indexed.cases(np.dtype(name)) for name in ("int32", "float16")),
        along_axis.cases(np.dtype("float16")),
        resampling.cases(np.dtype("float64")),
        metrics.cases(np.dtype("float32")),
        order.cases(np.dtype("float32")),
        *(each.cases(np.dtype("float32")) for each in (selection, likelihood, group_norms)),
        contractions.cases(np.dtype("float64")),
        attention.cases(np.dtype("float32")),
        attention_gradients.cases(np.dtype("float32")),
    ]


def requests_of(groups):
    return [as_request(cases)[0] for cases in groups]


@functools.cache
def path_cases():
    paths = {"every access": layouts.access_cases()}
    groups = [reductions, fused_loads, movement, order, indexed, randomness, gradients]
    groups += [selection, likelihood, group_norms, along_axis, resampling, quantised]
    groups += [thin, persistent]
    for group in (*groups, contractions, attention, attention_gradients, spelled_attention):
        paths |= group.path_cases()
    return paths


def path_requests():
    return requests_of(path_cases().values()) + HUGE


def map_path_requests():
    groups = [layouts.access_cases(), *movement.path_cases().values()]
    return requests_of(groups) + movement.HUGE + layouts.HUGE


def tested_operators():
    return {case.op for cases in functor_cases() for case in cases}
