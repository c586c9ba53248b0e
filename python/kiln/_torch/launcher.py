"""Runs one segment: a plan for each set of sizes and layouts that it is called with."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sympy
import torch

from kiln._native import Plan, runtime_for
from kiln._torch.graphs import GraphWriter
from kiln._torch.lengths import Ranges
from kiln._torch.steps import SEED, Step, Value, name_of, needed_for

#: Kiln's widest access, in bytes. No kernel gains by more alignment than this.
ALIGNMENT = 16
PLANS_KEPT = 1024

#: A tensor's strides and its address modulo ALIGNMENT, or a number's type.
Layout = Any


def layout_of(argument: Any) -> Layout:
    if isinstance(argument, torch.Tensor):
        return argument.stride(), argument.data_ptr() % ALIGNMENT
    return type(argument)


def aligned(argument: Any) -> Any:
    """A CPU's tensor that is mapped from a file, as weights are, may start at any byte."""
    is_odd = torch.is_tensor(argument) and argument.data_ptr() % argument.element_size()
    return argument.clone() if is_odd else argument


@dataclass(frozen=True)
class Launch:
    plan: Plan
    #: The shape, strides and dtype of each new tensor.
    outputs: list[tuple[Any, Any, torch.dtype]]


class Launcher:
    """Its `writes` overwrite the caller's tensors, and its outputs are new ones. Each launch
    is given the values of `symbols`."""

    def __init__(
        self,
        steps: list[Step],
        inputs: list[Value],
        writes: list[Value],
        device: torch.device,
        symbols: list[sympy.Symbol],
        ranges: Ranges,
    ) -> None:
        self._steps = steps
        self._inputs = inputs
        self._constants: dict[Value, Any] = {}
        self._writes = writes
        self._outputs: list[Value] = []
        self._symbols = symbols
        self._device = device
        self._ranges = ranges
        # PyTorch lets a GPU's operator read a CPU's scalar. Kiln takes that as a number.
        self._scalars = [
            index
            for index, value in enumerate(inputs)
            if torch.is_tensor(value.fake) and value.fake.device != device
        ]
        self._launch_for = functools.lru_cache(PLANS_KEPT)(self._prepare)
        self._plan_for = functools.lru_cache(PLANS_KEPT)(self._plan)

    def with_constants(self, constants: Mapping[int, Any]) -> "Launcher":
        """Another for the same segment, which is no longer given the inputs at these places."""
        inputs = [each for place, each in enumerate(self._inputs) if place not in constants]
        other = Launcher(
            self._steps, inputs, self._writes, self._device, self._symbols, self._ranges
        )
        other._outputs = self._outputs
        other._constants = {self._inputs[place]: each for place, each in constants.items()}
        return other

    def add_output(self, value: Value) -> int:
        self._outputs.append(value)
        return len(self._outputs) - 1

    def launch(self, lengths: list[int], inputs: list[Any], targets: list[Any]) -> list[Any]:
        if not self._outputs and not targets:
            return []
        if self._device.type != "cpu":
            return self._launch(lengths, inputs, targets)
        written = list(map(aligned, targets))
        outputs = self._launch(lengths, list(map(aligned, inputs)), written)
        for target, copy in zip(targets, written, strict=True):
            if copy is not target:
                target.copy_(copy)
        return outputs

    def _launch(self, lengths: list[int], inputs: list[Any], targets: list[Any]) -> list[Any]:
        for index in self._scalars:
            inputs[index] = inputs[index].item()
        launch = self._launch_for(tuple(lengths), tuple(map(layout_of, inputs + targets)))
        device = self._device
        outputs = [
            torch.empty_strided(shape, strides, dtype=dtype, device=device)
            for shape, strides, dtype in launch.outputs
        ]
        workspace = torch.empty(launch.plan.workspace_bytes, dtype=torch.uint8, device=device)
        launch.plan(*inputs, out=outputs + targets, workspace=workspace, like=workspace)
        self._runtime.check(workspace)
        return outputs

    @functools.cached_property
    def _runtime(self) -> Any:
        return runtime_for(torch.empty(1, device=self._device))

    def _prepare(self, lengths: tuple[int, ...], layouts: tuple[Layout, ...]) -> Launch:
        values = dict(zip(self._symbols, lengths, strict=True))
        now = GraphWriter(values, {})

        def as_traced(value: Value, layout: Layout) -> Layout:
            """With symbolic strides if they are right, so that other lengths have this layout."""
            if not isinstance(layout, tuple) or value == SEED:
                return layout
            strides, offset = layout
            axes = zip(now.sizes(value.shape), now.sizes(value.strides), strides, strict=True)
            agree = all(extent == 1 or traced == given for extent, traced, given in axes)
            return tuple(value.strides) if agree else strides, offset

        general = tuple(map(as_traced, self._inputs + self._writes, layouts))
        ranged = {
            symbol: value
            for symbol, value in values.items()
            if symbol in self._ranges
            and self._ranges[symbol][0] <= value <= self._ranges[symbol][1]
        }
        fixed = tuple((symbol, value) for symbol, value in values.items() if symbol not in ranged)
        plan = self._plan_for(fixed, general)
        if values:
            plan = plan.at(**{str(symbol): value for symbol, value in ranged.items()})
        outputs = [(now.sizes(x.shape), now.sizes(x.strides), x.dtype) for x in self._outputs]
        return Launch(plan, outputs)

    def _plan(self, fixed: Sequence[tuple[sympy.Symbol, int]], layouts: Sequence[Layout]) -> Plan:
        """For the whole range of each symbol that is not fixed."""
        values = dict(fixed)
        ranges = {each: self._ranges[each] for each in self._symbols if each not in values}
        writer = GraphWriter(values, ranges)
        if values:  # A graph that names a length takes dynamic kernels, which other lengths share.
            writer.graph.length("dynamic", 0, 0)

        def spec(layout: Layout) -> Any:
            strides, offset = layout
            return {"strides": writer.sizes(strides), "align": offset & -offset or ALIGNMENT}

        for value, layout in zip(self._inputs, layouts, strict=False):
            if value == SEED:
                writer.add_input(value, dtype="int64", shape=[], align=8)
            elif isinstance(layout, tuple):
                shape = writer.sizes(value.shape)
                writer.add_input(value, dtype=name_of(value.dtype), shape=shape, **spec(layout))
            else:
                writer.add_input(value, layout(1))
                if torch.is_tensor(value.fake):
                    number = writer.nodes[value]
                    writer.nodes[value] = writer.graph.call("cast", number, dtype=value.dtype)
        for value, array in self._constants.items():
            writer.nodes[value] = writer.graph.constant(array)
        results = self._outputs + self._writes
        writer.add_steps(needed_for(results, writer.nodes)[0])
        given = [(each.strides, 0) for each in self._outputs] + [*layouts[len(self._inputs) :]]
        nodes = [writer.nodes[each] for each in results]
        plan: Plan = self._runtime.prepare(writer.graph, *nodes, layouts=list(map(spec, given)))
        return plan
