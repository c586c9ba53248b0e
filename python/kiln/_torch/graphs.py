"""Steps as a kiln.Graph."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import sympy

from kiln._native import Graph, Length, Node
from kiln._torch.lengths import Ranges, text_of
from kiln._torch.steps import SEED, Size, Step, Unsupported, Value


class GraphWriter:
    """A symbol with a range becomes a named length. Any other has its one value."""

    def __init__(self, values: Mapping[sympy.Symbol, int], ranges: Ranges) -> None:
        self.graph = Graph()
        self.nodes: dict[Value, Node] = {}
        self._values = values
        self._ranges = ranges
        self._sizes: dict[sympy.Expr, int | Length] = {}
        self._draws = 0
        for symbol, (least, most) in ranges.items():
            self.graph.length(str(symbol), least, most)

    def size(self, size: Size) -> int | Length:
        if not isinstance(size, sympy.Expr):
            return int(size)
        if size not in self._sizes:
            fixed = size.free_symbols - self._ranges.keys()
            if unknown := fixed - self._values.keys():
                raise Unsupported(
                    f"the size {unknown.pop()} depends on the data, or is in no input"
                )
            rest = size.xreplace({symbol: sympy.Integer(self._values[symbol]) for symbol in fixed})
            self._sizes[size] = self.graph.length(text_of(rest)) if rest.free_symbols else int(rest)
        return self._sizes[size]

    def sizes(self, sizes: Sequence[Size]) -> list[int | Length]:
        return [self.size(size) for size in sizes]

    def add_input(self, value: Value, *like: Any, **spec: Any) -> None:
        self.nodes[value] = self.graph.input(*like, **spec)

    def add_steps(self, steps: Iterable[Step]) -> None:
        for step in steps:
            inputs = [self.nodes[each] if isinstance(each, Value) else each for each in step.inputs]
            attributes = {name: self._attribute(each) for name, each in step.attributes.items()}
            if SEED in step.inputs:  # Each draw has a stream of its own.
                attributes["seed"] = self._draws
                self._draws += 1
            made = self.graph.call(str(step.op), *inputs, **attributes)
            for index, node in enumerate(made if isinstance(made, tuple) else [made]):
                self.nodes.setdefault(Value(step, index), node)

    def _attribute(self, given: Any) -> Any:
        if isinstance(given, Value):
            raise Unsupported("a number that Kiln needs in advance varies from call to call")
        if isinstance(given, list | tuple):
            return self.sizes(given)
        return self.size(given) if isinstance(given, sympy.Expr) else given
