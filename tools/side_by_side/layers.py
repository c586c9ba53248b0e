"""Times real networks' layers in Kiln, with no tuning, beside cuBLAS, cuDNN and torch.compile."""

import argparse
import functools
import json
import re
import statistics
from pathlib import Path
from typing import Any

import torch

import inductor
import kiln
import ours
import peers
import report
import timing
import verdict
from layer_kinds import Layer
from layer_suite import suite

#: Of the best peer's time.
SLOW = 1.15


def compiled(layer: Layer, tensors: list[Any]) -> peers.Call:
    torch.compiler.reset()
    return functools.partial(torch.compile(layer.formula, dynamic=False), *tensors)


def compiled_by_name(half: str, name: str) -> peers.Call:
    layer = suite()[half][name]
    return compiled(layer, peers.random_inputs(layer.request))


def is_right(layer: Layer, tensors: list[Any], results: Any) -> bool:
    with torch.backends.cudnn.flags(enabled=True, benchmark=False, allow_tf32=False):
        expected = ours.as_tuple(layer.formula(*(x.float() for x in tensors)))
    pairs = zip(ours.as_tuple(results), expected, strict=True)
    return all(verdict.agree(found, wanted) for found, wanted in pairs)


def row_of(name: str, layer: Layer, runtime: kiln.Runtime, timer: timing.Timer) -> report.Row:
    tensors = peers.random_inputs(layer.request)
    calls: dict[str, peers.Call] = {
        "kiln": ours.call_for(runtime, layer.request, tensors, None),
        "eager": functools.partial(layer.formula, *tensors),
        "compile": compiled(layer, tensors),
    }
    if layer.fused:
        calls["epilogue"] = functools.partial(layer.fused, *tensors)
    if not is_right(layer, tensors, calls["kiln"]()):
        raise SystemExit(f"Kiln's result is wrong in {name}")
    times = timer.in_turn(calls)
    best = min(taken for peer, taken in times.items() if peer != "kiln")
    return {"name": name, **times, "ratio": times["kiln"] / best, "aligned": layer.aligned}


def summary(rows: list[report.Row]) -> str:
    ratios = [row["ratio"] for row in rows if row["aligned"]]
    slow = sum(row["ratio"] > SLOW for row in rows)
    return (
        f"Kiln over the best peer: a geometric mean of {statistics.geometric_mean(ratios):.3f} on "
        f"the {len(ratios)} aligned layers; {slow} of all {len(rows)} are over {SLOW}, and the "
        f"worst is {max(row['ratio'] for row in rows):.2f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("half", choices=["fitted", "unseen"])
    parser.add_argument("--only", default="", help="the layers whose names match this pattern")
    parser.add_argument("--out", type=Path, help="also write the results here, as JSON")
    options = parser.parse_args()
    layers = {
        name: each for name, each in suite()[options.half].items() if re.search(options.only, name)
    }
    ours.warm([layer.request for layer in layers.values()], "exact")
    inductor.warm(functools.partial(compiled_by_name, options.half), layers)

    torch.manual_seed(0)
    torch.set_default_device("cuda")
    torch.backends.cudnn.benchmark = True
    runtime, timer = kiln.Runtime(device="cuda", specialize="exact"), timing.Timer()
    rows = []
    for name, layer in layers.items():
        rows.append(row_of(name, layer, runtime, timer))
        if options.out:
            options.out.write_text(json.dumps(rows))
    print(report.table(rows), summary(rows), sep="\n\n")


if __name__ == "__main__":
    main()
