"""A request as a call of Kiln's Python package, on PyTorch's tensors."""

import functools
import json
import math
import subprocess
from collections.abc import Callable
from typing import Any

import kiln
from every_operator import Rows
from problems import Request


@functools.cache
def operator_rows() -> Rows:
    return {op["name"]: op for op in json.loads(subprocess.check_output(["kiln", "ops", "--json"]))}


def reference_problems() -> list[Request]:
    lines = subprocess.check_output(["kiln", "bench", "--list"]).splitlines()
    return [request for request in map(json.loads, lines) if request["id"] != "copy"]


def warm(requests: list[Request], mode: str) -> None:
    """Compiles on all the cores, which plans of one kernel each would not."""
    manifest = json.dumps(requests).encode()
    command = ["kiln", "warm", "-", "--device", "cuda", "--specialize", mode]
    subprocess.run(command, input=manifest, check=True, stdout=subprocess.DEVNULL)


def call_for(
    runtime: kiln.Runtime, request: Request, tensors: list[Any], like: Any
) -> Callable[[], Any]:
    if "op" in request:
        return lambda: runtime.call(request["op"], *tensors, like=like, **request["attrs"])
    plan = plan_for(runtime, request)
    return lambda: plan(*tensors)


def plan_for(runtime: kiln.Runtime, request: Request) -> kiln.Plan:
    """For a request of several operators. The plan takes its inputs in their order."""
    graph = kiln.Graph()
    lengths = {name: graph.length(name, *ends) for name, ends in request.get("lengths", {}).items()}

    def with_lengths(value: Any) -> Any:
        return [lengths.get(each, each) for each in value] if isinstance(value, list) else value

    nodes = {
        name: graph.input(
            dtype=spec["dtype"], shape=with_lengths(spec["shape"]), align=spec.get("align")
        )
        for name, spec in request["inputs"].items()
    }
    for step in request["ops"]:
        attributes = {name: with_lengths(each) for name, each in (step.get("attrs") or {}).items()}
        results = graph.call(
            step["op"], *(nodes.get(each, each) for each in step["inputs"]), **attributes
        )
        nodes.update(zip(step["outputs"], as_tuple(results), strict=True))
    outputs = request.get("outputs", request["ops"][-1]["outputs"])
    return runtime.prepare(graph, *(nodes[name] for name in outputs))


def as_tuple(results: Any) -> tuple[Any, ...]:
    return results if isinstance(results, tuple) else (results,)


def bytes_moved(request: Request, inputs: list[Any], results: Any) -> int:
    """Each input read once and each result written once. A gather reads as much as it writes."""
    outputs = as_tuple(results)
    gathers = request.get("op") in ("gather", "take_along_axis")
    read = [outputs[0], *inputs[1:]] if gathers else inputs
    return sum(math.prod(x.shape) * x.element_size() for x in (*read, *outputs))
