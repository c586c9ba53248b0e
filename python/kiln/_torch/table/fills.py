"""Tensors that are made from numbers alone, and random ones."""

from typing import Any

import torch

from kiln._torch.steps import SEED, Value, call, ops
from kiln._torch.table.rows import row, rows


def filled(value: Any, result: Value) -> Value:
    dtype = result.dtype
    if isinstance(value, Value):
        return ops.broadcast_to(ops.cast(value, dtype=dtype), shape=result.shape)
    if isinstance(value, int | float) and not dtype.is_floating_point:
        value = bool(value) if dtype == torch.bool else int(value)
    if dtype == torch.uint8 and isinstance(value, int):
        value %= 256
    return ops.full(shape=result.shape, dtype=dtype, value=value)


def steps_from(start: Any, step: Any, result: Value) -> Value:
    places = ops.arange(stop=result.shape[0])
    if not result.dtype.is_floating_point:  # PyTorch truncates these two, and not the values.
        start, step = (int(each) if isinstance(each, float) else each for each in (start, step))
    elif isinstance(start, float) or isinstance(step, float):
        places = ops.cast(places, dtype="float64")
    scaled = places if step == 1 else places * step
    return scaled if start == 0 else scaled + start


def drawn(op: str, result: Value, **attributes: Any) -> Value:
    return call(op, SEED, shape=result.shape, dtype=result.dtype, **attributes)


def unit(result: Value) -> Value:
    """From 0 up to 1, which rounding must not reach."""
    return ops.minimum(drawn("random_uniform", result), 1 - torch.finfo(result.dtype).eps / 2)


def integers(low: int, high: int, result: Value) -> Value:
    return ops.random_int(SEED, shape=result.shape, min=low, max=high - 1)


rows(
    {
        "full full_like fill.Scalar": lambda _, value, *__, result: filled(value, result),
        "scalar_tensor": lambda value, *_, result: filled(value, result),
        "empty.memory_format empty_permuted": lambda *_, result: filled(0, result),
        "arange.start_step": lambda start, _, step, *__, result: steps_from(start, step, result),
        "prims::iota": lambda _, start, step, *__, result: steps_from(start, step, result),
        "rand rand_like": lambda *_, result: unit(result),
        "randn randn_like": lambda *_, result: drawn("random_normal", result),
        "uniform": lambda _, low, high, *__, result: unit(result) * (high - low) + low,
        "normal_functional": lambda _, mean, std, *__, result: (
            drawn("random_normal", result, mean=mean, std=std)
        ),
        "normal.Tensor_Tensor normal.Tensor_float normal.float_Tensor normal.float_float": (
            lambda mean, std, *_, result: drawn("random_normal", result) * std + mean
        ),
        "randint": lambda high, *_, result: integers(0, high, result),
        "randint.low": lambda low, high, *_, result: integers(low, high, result),
        "randint_like": lambda _, high, *__, result: integers(0, high, result),
        "randint_like.low_dtype": lambda _, low, high, *__, result: integers(low, high, result),
        "bernoulli.p": lambda x, p, *_: ops.less(ops.random_uniform(SEED, shape=x.shape), p),
    }
)


@row("native_dropout")
def dropout(x: Value, ratio: float, training: bool | None) -> list[Value]:
    y = ops.dropout(x, SEED, ratio=ratio, training=training is not False)
    return [y, y.output(1)]
