"""Times Kiln beside PyTorch, torch.compile and other peers on an NVIDIA GPU, and checks each."""

import argparse
import json
import os
import re
from pathlib import Path
from typing import Any

import torch

import every_operator
import inductor
import kiln
import ours
import peers
import problems
import report
import timing
import verdict
from recipes import RECIPES
from resampling_problems import resampling_problems, skipped_bytes
from row_problems import row_problems
from thin_problems import thin_problems
from torch_operators import peers_of


def operator_problems() -> list[problems.Request]:
    rows = ours.operator_rows()
    return every_operator.large_problems(rows, peers_of(rows))


SUITES = {
    "reference": ours.reference_problems,
    "random": lambda: [problems.large_problem(seed) for seed in range(200)],
    "small": problems.small_problems,
    "dense": problems.dense_problems,
    "rows": row_problems,
    "operators": operator_problems,
    "resampling": resampling_problems,
    "thin": thin_problems,
}


def title_of(request: problems.Request) -> str:
    return request.get("id") or problems.describe(request)


def compiled(request: problems.Request) -> peers.Call:
    return peers.torch_call(request, peers.random_inputs(request), compiled=True)


class Comparison:
    def __init__(
        self, timer: timing.Timer, device: str, libraries: list[str], operators: every_operator.Rows
    ) -> None:
        self.operators = operators
        self.timer = timer
        self.bandwidth = timer.copy_bandwidth()
        self.libraries = libraries
        self.runtimes = {
            "kiln": kiln.Runtime(device=device, specialize="exact"),
            "dynamic": kiln.Runtime(device=device, specialize="dynamic"),
        }

    def contenders(self, request: problems.Request, tensors: list[Any]) -> dict[str, peers.Call]:
        torch.compiler.reset()
        like = torch.empty(0)
        calls = {
            **{
                name: ours.call_for(at, request, tensors, like)
                for name, at in self.runtimes.items()
            },
            **{name: peers.call_for(name, request, tensors) for name in self.libraries},
            **{name: recipe(request, tensors) for name, recipe in RECIPES.items()},
        }
        return {name: call for name, call in calls.items() if call}

    def row(self, request: problems.Request) -> report.Row:
        """A peer that fails the check keeps its time, and is marked."""
        tensors = peers.random_inputs(request)
        is_right = verdict.judge_of(request, tensors)
        calls = self.contenders(request, tensors)
        moved = ours.bytes_moved(request, tensors, calls["kiln"]())
        unread = every_operator.unread_bytes(self.operators, request) + skipped_bytes(request)
        return {
            "name": title_of(request),
            "wrong": [name for name, call in calls.items() if not is_right(call())],
            "floor": (moved - unread) / self.bandwidth,
            **{name: self.timer.microseconds(call) for name, call in calls.items()},
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=[*SUITES, "calls"])
    parser.add_argument("--only", default="", help="the problems whose names match this pattern")
    parser.add_argument("--out", type=Path, help="also write the results here, as JSON")
    options = parser.parse_args()
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Or JAX takes most of the GPU.
    if options.suite == "calls":
        return print(report.table(timing.cost_of_calls()))
    torch.manual_seed(0)
    torch.set_default_device("cuda")
    torch.backends.cudnn.benchmark = True
    torch.utils.deterministic.fill_uninitialized_memory = False

    requests = [each for each in SUITES[options.suite]() if re.search(options.only, title_of(each))]
    for mode in ("exact", "dynamic"):
        ours.warm(requests, mode)
    inductor.warm(compiled, requests)
    libraries = ["eager", "compile", *(["cupy", "jax"] if options.suite == "reference" else [])]
    comparison = Comparison(timing.Timer(), "cuda", libraries, ours.operator_rows())
    results: dict[str, Any] = {"bandwidth": comparison.bandwidth, "rows": []}
    for request in requests:
        results["rows"].append(comparison.row(request))
        if options.out:  # As it goes, since a peer may run out of memory.
            options.out.write_text(json.dumps(results))

    print(f"{torch.cuda.get_device_name()}; a copy moves {results['bandwidth'] / 1e6:.2f} TB/s\n")
    print(report.page(results["rows"]))


if __name__ == "__main__":
    main()
