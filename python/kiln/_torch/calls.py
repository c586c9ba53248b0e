"""Kiln's own operators as nodes of a graph that PyTorch traces."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils import _pytree as pytree

import kiln
from kiln._torch.results import Result, results_of
from kiln._torch.steps import name_of

_library = torch.library.Library("kiln", "DEF")
_library.define("call(str form, Tensor[] tensors, Scalar[] numbers, Device device) -> Tensor[]")


@dataclass(frozen=True)
class Call:
    """A call, to and from the arguments of `torch.ops.kiln.call`. Its form is JSON, in which a
    tensor or a symbolic number is an object that gives its place in a list."""

    op: str
    inputs: Sequence[Any]
    attributes: dict[str, Any]
    results: Sequence[Result]

    def record(self, device: torch.device) -> list[torch.Tensor]:
        lists: dict[str, list[Any]] = {"tensor": [], "number": []}

        def encode(given: Any) -> Any:
            if isinstance(given, torch.dtype):
                return name_of(given)
            is_tensor = torch.is_tensor(given)
            if not is_tensor and not isinstance(given, torch.SymInt | torch.SymFloat):
                raise TypeError(f"{self.op} cannot take {type(given).__name__} in a traced graph")
            kind = "tensor" if is_tensor else "number"
            # Each detach is a node, which takes as long to trace as any other.
            is_tracked = is_tensor and given.requires_grad and torch.is_grad_enabled()
            lists[kind].append(given.detach() if is_tracked else given)
            return {"list": kind, "at": len(lists[kind]) - 1}

        # An attribute is fixed in a plan, so the trace is held to a symbolic float's value.
        attributes = pytree.tree_map_only(torch.SymFloat, float, self.attributes)
        form = json.dumps([self.op, self.inputs, attributes, self.results], default=encode)
        return list(torch.ops.kiln.call(form, lists["tensor"], lists["number"], device))

    @staticmethod
    def read(form: str, tensors: Sequence[Any], numbers: Sequence[Any]) -> "Call":
        lists = {"tensor": tensors, "number": numbers}

        def decode(read: dict[str, Any]) -> Any:
            return lists[read["list"]][read["at"]] if read.keys() == {"list", "at"} else read

        op, inputs, attributes, results = json.loads(form, object_hook=decode)
        return Call(op, inputs, attributes, [Result(*each) for each in results])


@torch.library.register_fake("kiln::call", lib=_library)  # type: ignore[misc]
def _allocate(form: str, tensors: Any, numbers: Any, device: torch.device) -> list[torch.Tensor]:
    return [result.empty(device) for result in Call.read(form, tensors, numbers).results]


def _run(form: str, tensors: Any, numbers: Any, device: torch.device) -> list[torch.Tensor]:
    """For a node that some other back end, or PyTorch's control flow, runs."""
    call = Call.read(form, tensors, numbers)
    outputs = [result.empty(device) for result in call.results]
    kiln.call(call.op, *call.inputs, out=outputs, **call.attributes)
    return outputs


_library.impl("call", _run, "CompositeExplicitAutograd")


class Differentiable(torch.autograd.Function):  # type: ignore[misc]
    """The gradient of a call's one result is its operator's `_backward`."""

    @staticmethod
    def forward(context: Any, call: Call, *inputs: torch.Tensor) -> Any:
        context.op, context.attributes = call.op, call.attributes
        context.save_for_backward(*inputs)
        return call.record(inputs[0].device)[0]

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> Any:
        inputs = context.saved_tensors
        results = [Result.like(each) for each in inputs if each.is_floating_point()]
        call = Call(context.op + "_backward", [gradient, *inputs], context.attributes, results)
        gradients = iter(call.record(gradient.device))
        return None, *(next(gradients) if each.is_floating_point() else None for each in inputs)


def _traced(op: str, inputs: Any, attributes: Any, like: Any) -> list[torch.Tensor]:
    leader = next(filter(torch.is_tensor, pytree.tree_leaves([like, inputs])), None)
    if leader is None:
        raise TypeError("a call with no array among its inputs needs `like` or `out`")
    return Call(op, inputs, attributes, results_of(op, inputs, attributes)).record(leader.device)


def call_in_graph(op: str, /, *inputs: Any, out: Any = None, like: Any = None, **rest: Any) -> Any:
    results = _traced(op, inputs, rest, out if like is None else like)
    if out is None:
        return results[0] if len(results) == 1 else tuple(results)
    for target, result in zip([out] if torch.is_tensor(out) else out, results):  # noqa: B905
        target.detach().copy_(result)
    return out


def teach_dynamo() -> None:
    """From now on, `kiln.call` in a compiled function is a node of its graph."""
    torch.compiler.allow_in_graph(_traced)
    torch.compiler.substitute_in_graph(kiln.call, skip_signature_check=True)(call_in_graph)
