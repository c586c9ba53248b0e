"""The least set of requests that reaches every functor and every kernel path."""

import functools

import numpy as np

from catalogue import elementwise, layouts, movement, reductions
from harness.cases import as_request

# A functor sees bool, a signed or an unsigned integer, float or double.
COMPUTE_TYPES = [np.dtype(name) for name in ("bool", "int32", "uint64", "float32", "float64")]


def functor_cases():
    return [
        *(elementwise.cases(dtype) for dtype in COMPUTE_TYPES),
        *(
            elementwise.cast_cases(np.dtype(name))
            for name in ("int8", "float16", "bfloat16", "float64")
        ),
        *(reductions.cases(np.dtype(name)) for name in ("int32", "float32", "float64")),
        movement.cases(np.dtype("float16")),
        [movement.custom_case()],
    ]


def functor_requests():
    return [as_request(cases)[0] for cases in functor_cases()]


@functools.cache
def path_cases():
    return (
        {"every access": layouts.access_cases()} | reductions.path_cases() | movement.path_cases()
    )


def path_requests():
    return (
        [as_request(cases)[0] for cases in path_cases().values()]
        + reductions.HUGE
        + movement.HUGE
        + layouts.HUGE
    )


def tested_operators():
    return {case.op for cases in functor_cases() for case in cases}
