"""Applies the table's rows to a functional graph of ATen operators."""

import operator
from dataclasses import replace
from typing import Any

import sympy
import torch
from torch import fx

from kiln._errors import Error
from kiln._torch.graphs import GraphWriter
from kiln._torch.lengths import symbols_shown_by
from kiln._torch.steps import SEED, Step, Unsupported, Value, name_of, needed_for, ops, size_of
from kiln._torch.table import ROWS

#: What a length that depends on the data is taken to be, while its operators are checked.
GUESSED_LENGTH = 8
AT_A_GUESS = "it cannot be checked at a size that depends on the data"


def is_view(node: fx.Node) -> bool:
    if node.target is operator.getitem:
        return is_view(node.args[0])
    return bool(getattr(node.target, "is_view", False))


def tensors_in(nested: Any) -> list[torch.Tensor]:
    return [each for each in torch.utils._pytree.tree_leaves(nested) if torch.is_tensor(each)]


class Translation:
    """Each node of the graph is in `inside`, or is left for PyTorch to run."""

    def __init__(self, module: fx.GraphModule, examples: Any = ()) -> None:
        """`examples` are the values of any symbols that no size is by itself."""
        #: A Value for each tensor and each number that a row has read, or a tuple of several.
        self.values: dict[fx.Node, Any] = {}
        self.inside: set[fx.Node] = set()
        #: The nodes that Kiln should have taken and could not, with the cause.
        self.lacking: dict[fx.Node, str] = {}
        #: Where each symbol first shows: a node, and the operator and axis that read it there.
        self.symbols: dict[sympy.Symbol, tuple[fx.Node, Any, int]] = {}

        # Every step is also added to a graph of the example's sizes, so that Kiln can refuse it.
        self.examples: dict[sympy.Symbol, int] = dict(examples)
        self._has_guessed = False
        self._trial = GraphWriter(self.examples, {})
        self._trial.add_input(SEED, 0)

        for node in module.graph.find_nodes(op="get_attr"):
            node.meta.setdefault("val", operator.attrgetter(node.target)(module))
        fakes = tensors_in([node.meta.get("val") for node in module.graph.nodes])
        self._has_gpu = any(fake.is_cuda for fake in fakes)
        for node in module.graph.nodes:
            try:
                if self._is_for_kiln(node):
                    self.values[node] = self._translate(node)
                    self.inside.add(node)
            except Unsupported as cause:
                self.lacking[node] = str(cause)
            except Error as refusal:
                self.lacking[node] = AT_A_GUESS if self._has_guessed else str(refusal)
            if node not in self.inside:
                self._note_symbols(node)

    def _is_for_kiln(self, node: fx.Node) -> bool:
        """PyTorch keeps arithmetic on sizes, transfers, and the CPU's share of a GPU's graph."""
        if node.target is operator.getitem:
            return node.args[0] in self.inside
        results = tensors_in(node.meta.get("val"))
        if node.op != "call_function" or not results:
            return False
        device = results[0].device
        if self._has_gpu and device.type == "cpu":
            return False
        return all(
            fake.device == device or (fake.is_cpu and fake.ndim == 0)
            for fake in tensors_in([each.meta.get("val") for each in node.all_input_nodes])
        )

    def _note_symbols(self, node: fx.Node) -> None:
        for number, read, axis in symbols_shown_by(node.meta.get("val")):
            symbol, hint = number.node.expr, number.node.hint
            self._has_guessed |= hint is None
            self.symbols.setdefault(symbol, (node, read, axis))
            self.examples.setdefault(symbol, GUESSED_LENGTH if hint is None else hint)

    def _translate(self, node: fx.Node) -> Any:
        if node.target is operator.getitem:
            return self.values[node.args[0]][node.args[1]]
        row = ROWS.get(node.target)
        if row is None:
            raise Unsupported("it has no such operator")
        fakes = tensors_in([each.meta.get("val") for each in (node, *node.all_input_nodes)])
        if any(fake.is_complex() for fake in fakes):
            raise Unsupported("it has no complex numbers")
        traced = node.meta["val"]
        arguments = [self._argument(each) for each in arguments_of(node)]
        several = isinstance(traced, list | tuple)
        results = [Value(Step(), fake=fake) for fake in (traced if several else [traced])]
        made = row(arguments, results if several else results[0])

        base = arguments[0].base or arguments[0] if is_view(node) else None
        if not several:
            return self._checked(made, traced, base)
        read = {user.args[1] for user in node.users if user.users}
        if missing := [index for index in read if index >= len(made) or made[index] is None]:
            raise Unsupported(f"it does not compute output {missing[0]}")
        return [
            self._checked(made[index], fake, base) if index in read else None
            for index, fake in enumerate(traced)
        ]

    def _argument(self, given: Any) -> Any:
        if isinstance(given, list | tuple):
            return [self._argument(each) for each in given]
        if isinstance(given, complex):
            raise Unsupported("it has no complex numbers")
        if not isinstance(given, fx.Node):
            return size_of(given)
        fake = given.meta["val"]
        if isinstance(fake, torch.SymInt | int | float | None):
            return size_of(fake)
        if given not in self.values:
            self.values[given] = self._input(fake)
        return self.values[given]

    def _input(self, fake: Any) -> Value:
        value = Value(Step(), fake=fake)
        if isinstance(fake, torch.SymFloat | torch.SymBool):
            self._trial.add_input(value, 1.0 if isinstance(fake, torch.SymFloat) else True)
        elif torch.is_tensor(fake) and fake.layout == torch.strided:
            shape = self._trial.sizes(value.shape)
            self._trial.add_input(value, dtype=name_of(fake.dtype), shape=shape)
        else:
            raise Unsupported("an input is no dense tensor")
        return value

    def _checked(self, value: Value, fake: Any, base: Value | None) -> Value:
        """With PyTorch's dtype and shape."""
        if fake.layout != torch.strided or not (fake.is_cpu or fake.is_cuda):
            raise Unsupported("its result is no dense tensor on a CPU or a GPU")
        # A result that is no view has memory of its own, even if it equals an argument.
        if base is None and value.fake is not None:
            value = ops.copy(value)
        node = self._tried(value)
        if node.dtype != name_of(fake.dtype):
            value = ops.cast(value, dtype=fake.dtype)
        if fake.ndim == 0 and node.shape == (1,):
            value = ops.reshape(value, shape=[])
        value = replace(value, fake=fake, base=base)
        shape, wanted = list(self._tried(value).shape), self._trial.sizes(value.shape)
        if shape != wanted and self._has_guessed:
            raise Unsupported(AT_A_GUESS)
        if shape != wanted:
            raise Unsupported(f"its result has the shape {shape}, and PyTorch's has {wanted}")
        return value

    def _tried(self, value: Value) -> Any:
        steps, _ = needed_for([value], self._trial.nodes)
        self._trial.add_steps(steps)
        return self._trial.nodes[value]


def arguments_of(node: fx.Node) -> list[Any]:
    """All of an operator's, in its schema's order, with the defaults filled in."""
    schema = node.target._schema.arguments[len(node.args) :]
    return [*node.args, *(node.kwargs.get(each.name, each.default_value) for each in schema)]
