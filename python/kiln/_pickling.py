"""A pickled handle is the calls that made it. The process that opens it makes them again."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from kiln import _native
from kiln._errors import Error

#: The formats of a plan. Pickles name this module's functions, so those keep their names.
VERSIONS = (1, 2, 3)


def runtime(settings: Mapping[str, Any]) -> _native.Runtime:
    return _native.Runtime(**settings)


def shared_runtime(device_type: int, device_id: int) -> _native.Runtime:
    return _native.shared_runtime(device_type, device_id)


def plan(
    owner: _native.Runtime, version: int, steps: Sequence[Any], outputs: Sequence[Any]
) -> _native.Plan:
    """A step is an operator, its inputs and its attributes. A node among the inputs is a tuple of
    its number. An input of the graph has no operator, and a number or a layout for its inputs.
    An output is a node's number.

    Format 2 adds two things. A length is a step of no operator, its name and its range; where it
    stands, it is a tuple of its name. The outputs may all be (number, dtype, strides, align).

    Format 3 adds expressions of lengths. Each is a length that its text names, with no range."""
    if version not in VERSIONS:
        raise Error(f"the plan was pickled in format {version}, by a later Kiln", "unavailable")
    graph = _native.Graph()
    nodes: list[_native.Node] = []
    lengths: dict[str, _native.Length] = {}

    def revive(value: Any) -> Any:
        if isinstance(value, list):
            return [revive(each) for each in value]
        return lengths[value[0]] if isinstance(value, tuple) else value

    for op, inputs, attributes in steps:
        if op is not None:
            operands = (nodes[each[0]] if isinstance(each, tuple) else each for each in inputs)
            made = graph.call(op, *operands, **{key: revive(attributes[key]) for key in attributes})
            nodes.extend(made if isinstance(made, tuple) else [made])
        elif isinstance(inputs, str):
            lengths[inputs] = graph.length(inputs, *attributes)
        elif isinstance(inputs, tuple):
            dtype, shape, strides, align = map(revive, inputs)
            nodes.append(graph.input(dtype=dtype, shape=shape, strides=strides, align=align))
        else:
            nodes.append(graph.input(inputs))
    if not isinstance(outputs[0], tuple):
        return owner.prepare(graph, *(nodes[number] for number in outputs))
    return owner.prepare(
        graph,
        *(nodes[number] for number, *_ in outputs),
        layouts=[
            {"dtype": dtype, "strides": revive(strides), "align": align}
            for _, dtype, strides, align in outputs
        ],
    )


def plan_at(owner: _native.Plan, lengths: Mapping[str, int]) -> _native.Plan:
    return owner.at(**lengths)


def module(
    owner: _native.Runtime,
    source: str | os.PathLike[str],
    kernels: Sequence[str],
    headers: Mapping[str, str],
    options: Sequence[str],
    include_dirs: Sequence[os.PathLike[str]] = (),
) -> _native.Module:
    return owner.compile(
        source, kernels, headers=headers, options=options, include_dirs=include_dirs
    )


def function(owner: _native.Module, kernel: str) -> _native.Function:
    return owner.function(kernel)


def variable(owner: _native.Module, name: str, dtype: str) -> _native.Variable:
    return owner.variable(name, dtype)
