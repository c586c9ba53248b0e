"""Cuts a translated graph into segments, each of which is one plan, around PyTorch's own nodes.

A view belongs to no segment. Whoever reads it makes it from its base, so a view that leaves a
segment is never copied, and shares memory with its base as it does in PyTorch.
"""

import operator
from collections.abc import Iterator
from typing import Any

import sympy
import torch
from torch import fx

from kiln._torch.freezing import Freezer
from kiln._torch.launcher import Launcher
from kiln._torch.lengths import Ranges, symbols_in
from kiln._torch.steps import SEED, Step, Value, needed_for
from kiln._torch.translation import Translation, is_view, tensors_in

aten = torch.ops.aten

CONTRACTIONS = {"matmul", "conv", "conv_transpose", "conv_backward", "conv_transpose_backward"}


def with_segments(
    module: fx.GraphModule, translation: Translation, ranges: Ranges, weights: set[fx.Node]
) -> Any:
    """The same graph, with a Launcher in place of each run of Kiln's nodes."""
    cutter = Cutter(translation, ranges, weights)
    for node in module.graph.nodes:
        cutter.add(node)
    return fx.GraphModule(module, cutter.graph)


class Cutter:
    def __init__(self, translation: Translation, ranges: Ranges, weights: set[fx.Node]) -> None:
        self.graph = fx.Graph()
        self._translation = translation
        self._ranges = ranges
        #: The inputs that are to be folded as constants.
        self._weights = weights
        self._copies: dict[fx.Node, fx.Node] = {}
        #: For the nodes of closed segments, their Launcher and its call.
        self._homes: dict[fx.Node, tuple[Launcher, fx.Node]] = {}
        #: The node that has a value outside the open segment, or can be asked for it.
        self._holders: dict[Value, fx.Node] = {
            value: node
            for node, value in translation.values.items()
            if node not in translation.inside
        }
        #: The open segment's nodes, and with them the views and sizes that wait for those.
        self._open: list[fx.Node] = []
        self._waiting: set[fx.Node] = set()
        #: Those of its nodes that overwrite an input.
        self._writes: list[fx.Node] = []

    def add(self, node: fx.Node) -> None:
        waits = not self._waiting.isdisjoint(node.all_input_nodes)
        is_inside = node in self._translation.inside
        if is_inside and not is_view(node):
            if self._needs_new_segment(node):
                self._close()
            self._open.append(node)
            self._waiting.add(node)
            if node.target is aten.copy_.default:
                self._writes.append(node)
        elif is_inside or is_arithmetic_on_sizes(node):
            if waits:
                self._waiting.add(node)
        elif node.target is not aten._assert_tensor_metadata.default:
            # A node that needs nothing of the open segment goes before it.
            mutates = getattr(getattr(node.target, "_schema", None), "is_mutable", False)
            if waits or mutates or self._writes or node.op == "output":
                self._close()
            self._copy_of(node)

    def _needs_new_segment(self, node: fx.Node) -> bool:
        if not self._open:
            return False
        if device_of(node) != device_of(self._open[0]):
            return True
        if node.target is aten.copy_.default:  # Kiln refuses to write a product over its operand.
            return any(op in CONTRACTIONS for op in self._readers_of(node.args[0]))
        numbers = (each for each in node.all_input_nodes if each not in self._translation.inside)
        return any(each in self._waiting and each in self._translation.values for each in numbers)

    def _readers_of(self, node: fx.Node) -> Iterator[str | None]:
        """Kiln's operators that read a node, directly or through views."""
        for user in node.users:
            if is_view(user):
                yield from self._readers_of(user)
            elif user in self._waiting and user in self._translation.inside:
                made = self._translation.values[user]
                values = [each for each in (made if isinstance(made, list) else [made]) if each]
                given: set[Any] = set(map(self._translation.values.get, user.all_input_nodes))
                yield from (step.op for step in needed_for(values, given)[0])

    def _close(self) -> None:
        if not self._open:
            return
        values = self._translation.values
        made = {node: values[node] for node in self._open if isinstance(values[node], Value)}
        steps, sources = needed_for(made.values(), self._holders)
        device = device_of(self._open[0])
        arguments = [self._argument(source, device) for source in sources]
        inputs = [values[self._holders[each]] if each != SEED else SEED for each in sources]

        writes = self._writes
        symbols = symbols_of(steps, [*inputs, *made.values()])
        written = [made[node] for node in writes]
        launcher = Launcher(steps, inputs, written, device, symbols, self._ranges)
        lengths = [self._length(symbol) for symbol in symbols]
        targets = [self._copy_of(node.args[0]) for node in writes]
        places = [
            place
            for place, source in enumerate(sources)
            if self._holders.get(source) in self._weights
            and device_of(self._holders[source]) == device
        ]
        launch = Freezer(launcher, places).launch if places else launcher.launch
        call = self.graph.call_function(launch, (lengths, arguments, targets))

        self._copies.update(zip(writes, targets, strict=True))
        self._homes.update(dict.fromkeys(made, (launcher, call)))
        self._holders.update({value: node for node, value in made.items()})
        self._open, self._waiting, self._writes = [], set(), []

    def _argument(self, source: Value, device: torch.device) -> fx.Node:
        if source == SEED:  # From PyTorch's generator, which also works in a captured graph.
            return self.graph.call_function(torch.randint, (2**62, ()), {"device": device})
        return self._copy_of(self._holders[source])

    def _length(self, symbol: Any) -> fx.Node:
        node, read, axis = self._translation.symbols[symbol]
        shown = self._copy_of(node)
        return shown if read is None else self.graph.call_function(read, (shown, axis))

    def _copy_of(self, node: fx.Node) -> fx.Node:
        """Its place in the new graph. Asking for a segment's node makes it one of the outputs."""
        if node not in self._copies:
            if node in self._homes:
                launcher, call = self._homes[node]
                index = launcher.add_output(self._translation.values[node])
                self._copies[node] = self.graph.call_function(operator.getitem, (call, index))
            else:
                self._copies[node] = self.graph.node_copy(node, self._copy_of)
        return self._copies[node]


def symbols_of(steps: list[Step], values: list[Value]) -> list[sympy.Symbol]:
    """Those in the steps' attributes, and in the shapes and strides of the values."""
    sizes = [[each.shape, each.strides] for each in values if torch.is_tensor(each.fake)]
    return sorted(symbols_in([sizes, [list(step.attributes.values()) for step in steps]]), key=str)


def device_of(node: fx.Node) -> torch.device:
    return tensors_in(node.meta["val"])[0].device


def is_arithmetic_on_sizes(node: fx.Node) -> bool:
    is_number = isinstance(node.meta.get("val"), torch.SymInt | torch.SymFloat | torch.SymBool)
    reads_data = node.target is aten._local_scalar_dense.default
    return is_number and node.op == "call_function" and not reads_data
