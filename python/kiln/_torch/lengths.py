"""PyTorch's symbolic sizes as Kiln's named lengths."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeAlias

import sympy
import torch
from torch.utils._sympy import functions

from kiln._torch.steps import Size, Unsupported

#: For each symbol, its least and its greatest value.
Ranges: TypeAlias = Mapping[sympy.Symbol, tuple[int, int]]


def text_of(size: Size) -> str:
    """A size in the arithmetic of Kiln's lengths, which is C's."""
    if isinstance(size, int | sympy.Integer | sympy.Symbol):
        return str(size)
    if isinstance(size, sympy.Add | sympy.Mul):
        return "(" + (" + " if size.is_Add else " * ").join(map(text_of, size.args)) + ")"
    if isinstance(size, sympy.Pow) and size.exp.is_Integer and size.exp > 0:
        return "(" + " * ".join([text_of(size.base)] * int(size.exp)) + ")"
    if isinstance(size, functions.FloorDiv):
        a, b = map(text_of, size.args)
        return f"({a} / {b})" if size.args[0].is_nonnegative else f"-ceil_div(-{a}, {b})"
    if isinstance(size, functions.Mod | functions.PythonMod):
        a, b = size.args
        return text_of(a - b * functions.FloorDiv(a, b))
    for name, kinds in [("min", functions.Min | sympy.Min), ("max", functions.Max | sympy.Max)]:
        if isinstance(size, kinds):
            first, *others = size.args
            return f"{name}({text_of(first)}, {text_of(size.func(*others))})"
    raise Unsupported(f"the size {size} is not integer arithmetic")


def symbols_in(nested: Any) -> set[sympy.Symbol]:
    """Of a size, or of any lists of them."""
    if isinstance(nested, list | tuple):
        return set().union(*map(symbols_in, nested))
    return set(nested.free_symbols) if isinstance(nested, sympy.Expr) else set()


def symbols_shown_by(fake: Any) -> Iterator[tuple[torch.SymInt, Any, int]]:
    """Each symbol that a traced value is or has, with the operator and the axis that read it."""
    places: list[tuple[Any, Any, int]] = [(fake, None, 0)]
    if isinstance(fake, torch.Tensor) and fake.layout == torch.strided:
        aten = torch.ops.aten
        for read, numbers in [
            (aten.sym_size.int, fake.shape),
            (aten.sym_stride.int, fake.stride()),
        ]:
            places += [(number, read, axis) for axis, number in enumerate(numbers)]
    for number, read, axis in places:
        if isinstance(number, torch.SymInt) and number.node.expr.is_Symbol:
            yield number, read, axis


def declared_ranges(fakes: Iterable[Any], examples: Iterable[Any]) -> Ranges:
    """The symbols to which `mark_dynamic` gave a maximum, within what the trace itself needs."""
    ranges = {}
    for fake, example in zip(fakes, examples, strict=True):
        for marked in getattr(example, "_dynamo_dynamic_range", ()):
            extent = fake.shape[marked.dim]
            if marked.max is None or not isinstance(extent, torch.SymInt):
                continue
            if (symbol := extent.node.expr).is_Symbol:
                known = extent.node.shape_env.var_to_range[symbol]
                ranges[symbol] = int(known.lower), int(min(known.upper, marked.max))
    return ranges
