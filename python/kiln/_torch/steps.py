"""Calls of Kiln's operators as plain data, with extents that may be symbolic."""

import itertools
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import sympy
import torch

#: An int, or a SymPy expression of the traced graph's symbols.
Size: TypeAlias = Any


class Unsupported(Exception):
    """Kiln cannot make this call of an operator. The message says why."""


def size_of(number: int | torch.SymInt) -> Size:
    expression = number.node.expr if isinstance(number, torch.SymInt) else number
    return int(expression) if isinstance(expression, sympy.Integer) else expression


def name_of(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


@dataclass(eq=False)
class Step:
    """One call, or with no `op`, a tensor or a number that comes from outside."""

    op: str | None = None
    inputs: tuple[Any, ...] = ()
    attributes: dict[str, Any] = field(default_factory=dict)
    serial: int = field(default_factory=itertools.count().__next__)


@dataclass(frozen=True)
class Value:
    """One of a step's outputs."""

    step: Step
    index: int = 0
    #: What PyTorch traced. A row's arguments have it, and what the row computes from them has not.
    fake: Any = field(default=None, compare=False)
    #: For a view, the tensor that owns its memory.
    base: "Value | None" = field(default=None, compare=False)

    @property
    def shape(self) -> list[Size]:
        return [size_of(extent) for extent in self.fake.shape]

    @property
    def strides(self) -> list[Size]:
        return [size_of(stride) for stride in self.fake.stride()]

    @property
    def offset(self) -> Size:
        return size_of(self.fake.storage_offset())

    @property
    def rank(self) -> int:
        return int(self.fake.ndim)

    @property
    def dtype(self) -> torch.dtype:
        return self.fake.dtype

    def output(self, index: int) -> "Value":
        return Value(self.step, index)

    def traced_as(self, fake: Any) -> "Value":
        """So that a row can pass on what it has computed as an argument."""
        return Value(self.step, self.index, fake)

    def __add__(self, other: Any) -> "Value":
        return ops.add(self, other)

    def __sub__(self, other: Any) -> "Value":
        return ops.subtract(self, other)

    def __mul__(self, other: Any) -> "Value":
        return ops.multiply(self, other)

    def __truediv__(self, other: Any) -> "Value":
        return ops.divide(self, other)

    def __and__(self, other: Any) -> "Value":
        return ops.logical_and(self, other)


#: The random operators' input: one integer, which is drawn anew for each launch.
SEED = Value(Step())


def call(op: str, /, *inputs: Any, **attributes: Any) -> Value:
    """The first output of a new step. Inputs and attributes that are None are left out."""

    def operand(given: Any) -> Any:
        if isinstance(given, sympy.Expr):  # A length stands only in attributes.
            return call("full", shape=[], dtype="int64", value=given)
        return given

    operands = tuple(operand(each) for each in inputs if each is not None)
    given = {
        name: name_of(value) if isinstance(value, torch.dtype) else value
        for name, value in attributes.items()
        if value is not None
    }
    return Value(Step(op, operands, given))


class _Operators:
    """`ops.sum(x, axes=[0])` is `call("sum", x, axes=[0])`."""

    def __getattr__(self, op: str) -> Callable[..., Value]:
        return lambda *inputs, **attributes: call(op, *inputs, **attributes)


ops = _Operators()


def needed_for(values: Iterable[Value], given: Container[Value]) -> tuple[list[Step], list[Value]]:
    """The steps that lead to these values, in the order in which they were made, and what those
    start from: values that are `given`, or that come from outside."""
    steps: set[Step] = set()
    sources: set[Value] = set()
    waiting = list(values)
    while waiting:
        value = waiting.pop()
        if value.step.op is None or value in given:
            sources.add(value)
        elif value.step not in steps:
            steps.add(value.step)
            waiting.extend(each for each in value.step.inputs if isinstance(each, Value))
    return (
        sorted(steps, key=lambda step: step.serial),
        sorted(sources, key=lambda value: (value.step.serial, value.index)),
    )
