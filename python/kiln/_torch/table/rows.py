"""How a row is written.

A row takes its operator's arguments, all of them and in the schema's order: a Value for a tensor,
and an int or a SymPy expression for a size. If it has the keyword `result`, that is a Value with
the dtype and shape that PyTorch traced. The row returns a Value, or a list with one for each
output. Its dtype need not be PyTorch's: a cast follows.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import torch

from kiln._torch.steps import Size, Unsupported, Value, ops

Function = TypeVar("Function", bound=Callable[..., Any])

ROWS: dict[Any, Callable[[Sequence[Any], Any], Any]] = {}


def row(names: str) -> Callable[[Function], Function]:
    """For names such as `relu`, `add.Tensor` and `prims::iota`, with spaces between them."""

    def add(function: Function) -> Function:
        wants_result = "result" in inspect.signature(function).parameters

        def apply(arguments: Sequence[Any], result: Any) -> Any:
            return function(*arguments, result=result) if wants_result else function(*arguments)

        for name in names.split():
            space, _, rest = name.rpartition("::")
            packet, _, overload = rest.partition(".")
            operator = getattr(getattr(torch.ops, space or "aten"), packet)
            ROWS[getattr(operator, overload or "default")] = apply
        return function

    return add


def rows(functions: Mapping[str, Callable[..., Any]]) -> None:
    for names, function in functions.items():
        row(names)(function)


def require(condition: Any, otherwise: str) -> None:
    if not condition:
        raise Unsupported(otherwise)


def reshape(x: Value, shape: Sequence[Size]) -> Value:
    return ops.reshape(x, shape=shape)


def cast(x: Value, dtype: torch.dtype | None) -> Value:
    """For a row's argument."""
    return x if dtype in (None, x.dtype) else ops.cast(x, dtype=dtype)


def widened(x: Value) -> Value:
    """A 16-bit argument in float32, for a formula whose steps must not be rounded."""
    return cast(x, torch.float32) if x.dtype in (torch.float16, torch.bfloat16) else x


def with_axis(x: Value) -> Value:
    """PyTorch lets a scalar stand for a vector of one element."""
    return x if x.rank > 0 else reshape(x, [1]).traced_as(x.fake.reshape(1))


def along(axis: int, rank: int, extent: Size) -> list[Size]:
    """The shape of a vector that lies along one axis."""
    return [extent if each == axis % rank else 1 for each in range(rank)]


def positions(axis: int, rank: int, extent: Size) -> Value:
    return reshape(ops.arange(stop=extent), along(axis, rank, extent))
