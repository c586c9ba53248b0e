"""The dtypes and shapes of a call's results, for a trace whose sizes may be symbolic."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import sympy
import torch
from torch.utils import _pytree as pytree

from kiln._errors import Error
from kiln._native import Graph
from kiln._torch.steps import name_of


class Result(NamedTuple):
    dtype: str
    shape: Sequence[Any]
    #: Its axes as they lie in memory, from the outermost to the innermost.
    order: Sequence[int]

    @staticmethod
    def like(tensor: torch.Tensor, shape: Sequence[Any] | None = None) -> "Result":
        """With a tensor's dtype and its order of axes."""
        strides = [example_of(stride) for stride in tensor.stride()]
        moving = [axis for axis, stride in enumerate(strides) if stride != 0]
        order = list(range(tensor.ndim))  # A broadcast axis stays where it is.
        for place, axis in zip(moving, sorted(moving, key=lambda a: -strides[a]), strict=True):
            order[place] = axis
        return Result(name_of(tensor.dtype), list(tensor.shape if shape is None else shape), order)

    def empty(self, device: torch.device) -> torch.Tensor:
        dtype = getattr(torch, self.dtype)
        return torch.empty_permuted(self.shape, self.order, dtype=dtype, device=device)


def example_of(number: Any) -> Any:
    """It adds no guard. A size that depends on the data has no example, and counts as 2."""
    if not isinstance(number, torch.SymInt | torch.SymFloat):
        return number
    return 2 if number.node.hint is None else number.node.hint


def results_of(op: str, inputs: Sequence[Any], attributes: Mapping[str, Any]) -> list[Result]:
    """Kiln infers shapes from numbers. So this asks it at several values of the symbols, and looks
    for an expression that gives each extent at all of them. If there is none, the trace is held to
    the example's sizes."""
    shapes = [list(each.shape) for each in inputs if torch.is_tensor(each)]
    numbers = pytree.tree_leaves([shapes, dict(attributes)])
    symbolic = [each for each in numbers if isinstance(each, torch.SymInt)]

    def at(values: Mapping[Any, int] | None, number: Any) -> Any:
        if values is None or not isinstance(number, torch.SymInt):
            return example_of(number)
        return int(number.node.expr.xreplace(values))

    def infer(values: Mapping[Any, int] | None) -> Any:
        graph = Graph()
        operands = [
            graph.input(dtype=each.dtype, shape=[at(values, extent) for extent in each.shape])
            if torch.is_tensor(each)
            else example_of(each)
            for each in inputs
        ]
        given = pytree.tree_map(lambda number: at(values, number), dict(attributes))
        made = graph.call(op, *operands, **given)
        return made if isinstance(made, tuple) else (made,)

    example = infer(None)
    trials: list[tuple[Any, Any]] = [(None, example)]
    for values in other_values(symbolic):
        try:
            trials.append((values, infer(values)))
        except Error:
            continue  # The call is not valid there.

    def extent(output: int, axis: int) -> Any:
        known = example[output].shape[axis]
        if len(trials) > 1:
            for guess in guesses(known, symbolic, [*shapes, *attributes.values()]):
                if all(at(values, guess) == nodes[output].shape[axis] for values, nodes in trials):
                    return guess
        for number in symbolic:
            int(number)  # This adds a guard.
        return known

    return [
        Result(node.dtype, [extent(output, axis) for axis in axes], axes)
        for output, node in enumerate(example)
        for axes in [list(range(len(node.shape)))]
    ]


def other_values(numbers: Sequence[torch.SymInt]) -> Iterator[dict[Any, Any]]:
    """Small and large ones, and ones that tell the symbols apart."""
    examples = {
        symbol: example_of(number) if number.node.expr == symbol else 2
        for number in sorted(numbers, key=lambda each: each.node.expr.is_Symbol)
        for symbol in number.node.expr.free_symbols
    }
    if not examples:
        return
    values = list(examples.values())
    for changed in (
        [2 + i for i in range(len(values))],
        [n + 1 + i for i, n in enumerate(values)],
        [n * (2 + i) for i, n in enumerate(values)],
        [values[0] * 1021, *values[1:]],
    ):
        yield dict(zip(examples, map(sympy.Integer, changed), strict=True))


def guesses(extent: int, symbolic: Sequence[torch.SymInt], lists: Sequence[Any]) -> Iterator[Any]:
    """What an extent may be in general, given what it is in the example."""
    yield extent
    products = [math.prod(each) for each in lists if isinstance(each, list | tuple)]
    for number in [*symbolic, *products, sum(symbolic)]:
        example = example_of(number)
        yield number + (extent - example)
        if extent and example:
            yield (
                number * (extent // example) if extent > example else number // (example // extent)
            )
