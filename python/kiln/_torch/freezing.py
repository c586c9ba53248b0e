"""The option `freezing`: a segment's weights are constants of its plans, and are folded once."""

import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import fx

from kiln import _native
from kiln._torch.launcher import Launcher, aligned


def find_weights(module: fx.GraphModule) -> set[fx.Node]:
    """The parameters, the buffers and the literal tensors that an inference graph never writes."""
    facts = torch._guards.TracingContext.get().fw_metadata
    inputs = module.graph.find_nodes(op="placeholder")
    unchanged = [at for at in facts.static_input_indices if not facts.input_info[at].mutates_data]
    return {inputs[at] for at in unchanged} | set(module.graph.find_nodes(op="get_attr"))


def stamp_of(tensor: torch.Tensor) -> tuple[int, int]:
    """It changes when PyTorch writes the tensor, or gives it other memory."""
    return tensor.data_ptr(), 0 if tensor.is_inference() else tensor._version


@dataclass
class Frozen:
    launcher: Launcher
    stamps: list[tuple[int, int]]
    #: Each drops this entry when its weight dies.
    watchers: list[weakref.ref[torch.Tensor]]


class Freezer:
    """Modules of one class share a graph, so it keeps a launcher for each set of weights."""

    def __init__(self, launcher: Launcher, places: Sequence[int]) -> None:
        self._launcher = launcher
        self._places = places
        self._others: list[int] | None = None
        self._frozen: dict[tuple[int, ...], Frozen] = {}

    def launch(self, lengths: list[int], inputs: list[Any], targets: list[Any]) -> list[Any]:
        weights = [inputs[place] for place in self._places]
        key, stamps = tuple(map(id, weights)), list(map(stamp_of, weights))
        frozen = self._frozen.get(key)
        if frozen is None or frozen.stamps != stamps:
            held = {place: _native.hold(aligned(inputs[place].detach())) for place in self._places}
            watchers = [
                weakref.ref(each, lambda _: self._frozen.pop(key, None)) for each in weights
            ]
            frozen = Frozen(self._launcher.with_constants(held), stamps, watchers)
            self._frozen[key] = frozen
        if self._others is None:
            self._others = sorted(set(range(len(inputs))) - set(self._places))
        return frozen.launcher.launch(lengths, [inputs[place] for place in self._others], targets)
