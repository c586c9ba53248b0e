"""Kiln's dtypes in NumPy, and its promotion rules as PyTorch documents them."""

import functools

import ml_dtypes
import numpy as np

BOOL = np.dtype(bool)
BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
FLOAT32 = np.dtype("float32")
INTEGERS = [np.dtype(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = [np.dtype("float16"), BFLOAT16, FLOAT32, np.dtype("float64")]
ALL = [BOOL, *INTEGERS, *FLOATS]
#: They are for storage, so few operators take them.
FLOAT8 = [np.dtype(ml_dtypes.float8_e4m3fn), np.dtype(ml_dtypes.float8_e5m2)]


def is_float(dtype):
    return dtype in FLOATS or dtype in FLOAT8


def promote(*dtypes):
    """None where no dtype holds them all."""
    if floats := {dtype for dtype in dtypes if is_float(dtype)}:
        widest = max(floats, key=lambda dtype: dtype.itemsize)
        return FLOAT32 if len(floats) > 1 and widest.itemsize == 2 else widest
    result = functools.reduce(np.promote_types, dtypes)
    return None if is_float(result) else result


def floating(dtype):
    return dtype if is_float(dtype) else FLOAT32


def widen(array):
    """Floats in more precision than Kiln computes them in; integers as they are."""
    if not is_float(array.dtype):
        return array
    return array.astype(np.longdouble if array.dtype.itemsize == 8 else np.float64)


def round_to(values, dtype):
    """With one rounding: ml_dtypes goes through float32, which is two. A float8 saturates."""
    values = np.asarray(values)
    if dtype in FLOAT8 and values.dtype != dtype:
        largest = float(ml_dtypes.finfo(dtype).max)
        values = np.clip(values.astype(np.float64), -largest, largest)
    if dtype in [BFLOAT16, *FLOAT8] and values.dtype != dtype:
        values = values.astype(np.float64)
        step = spacing(values, dtype)
        values = np.where(np.isfinite(values), np.rint(values / step) * step, values)
    return values.astype(dtype)


def spacing(values, dtype):
    """The distance between `dtype`'s numbers around each value."""
    info = ml_dtypes.finfo(dtype)
    _, exponent = np.frexp(np.maximum(np.abs(values), float(info.smallest_normal)))
    return np.ldexp(np.ones_like(values), exponent - 1 - info.nmant)


def edges(dtype):
    """The values at which operators go wrong."""
    if dtype == BOOL:
        return np.array([False, True])
    if not is_float(dtype):
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        values = [low, low + 1, -9, -4, -2, -1, 0, 1, 2, 3, 4, 9, high // 2 + 1, high - 1, high]
        return np.array(sorted({value for value in values if value >= low}), dtype)
    info = ml_dtypes.finfo(dtype)
    sizes = [0, info.smallest_subnormal, 0.1, 0.5, 1, 1.5, 2.5, 3, 40, 200, info.max, np.inf]
    return np.array([np.nan] + [sign * float(size) for size in sizes for sign in (1, -1)]).astype(
        dtype
    )


def random(rng, dtype, shape):
    """Standard normal floats; integers of every size."""
    if is_float(dtype):
        return np.asarray(rng.standard_normal(shape)).astype(dtype)
    if dtype == BOOL:
        return np.asarray(rng.random(shape) < 0.5)
    bits = rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    return np.asarray(bits >> rng.integers(0, 8 * dtype.itemsize, shape).astype(dtype))
