"""A pickled handle is the calls that made it. The process that opens it makes them again."""

from collections.abc import Mapping, Sequence
from typing import Any

from kiln import _native
from kiln._errors import Error

#: Of a plan's steps. Pickles name this module's functions, so those keep their names.
VERSION = 1


def runtime(settings: Mapping[str, Any]) -> _native.Runtime:
    return _native.Runtime(**settings)


def shared_runtime(device_type: int, device_id: int) -> _native.Runtime:
    return _native.shared_runtime(device_type, device_id)


def plan(
    owner: _native.Runtime, version: int, steps: Sequence[Any], outputs: Sequence[int]
) -> _native.Plan:
    """A step is an operator, its inputs and its attributes. A node among the inputs is a tuple of
    its number. An input of the graph has no operator, and a number or a layout for its inputs."""
    if version != VERSION:
        raise Error(f"the plan was pickled in format {version}, by a later Kiln", "unavailable")
    graph = _native.Graph()
    nodes: list[_native.Node] = []
    for op, inputs, attributes in steps:
        if op is None:
            is_array = isinstance(inputs, tuple)
            nodes.append(graph._array_input(*inputs) if is_array else graph.input(inputs))
            continue
        operands = (nodes[each[0]] if isinstance(each, tuple) else each for each in inputs)
        made = graph.call(op, *operands, **attributes)
        nodes.extend(made if isinstance(made, tuple) else [made])
    return owner.prepare(graph, *(nodes[number] for number in outputs))


def module(
    owner: _native.Runtime,
    source: str,
    kernels: Sequence[str],
    headers: Mapping[str, str],
    options: Sequence[str],
) -> _native.Module:
    return owner.compile(source, kernels, headers=headers, options=options)


def function(owner: _native.Module, kernel: str) -> _native.Function:
    return owner.function(kernel)
