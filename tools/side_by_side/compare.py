"""Times Kiln beside PyTorch, and beside CuPy and JAX where they are installed, on an NVIDIA GPU."""

import argparse
import json
import os
from pathlib import Path
from typing import Any

import torch

import every_operator
import peers
import problems
import report
import timing

SUITES = {
    "reference": lambda: None,
    "random": lambda: [problems.large_problem(seed) for seed in range(200)],
    "small": problems.small_problems,
    "dense": problems.dense_problems,
    "operators": every_operator.large_problems,
}
#: Those for which PyTorch has other kernels when it must be deterministic, as Kiln always is.
REORDERED = ("cumsum", "gather_backward", "sparse_to_dense")


def time_peers(timer: timing.PeerTimer, request: problems.Request, names: list[str]) -> report.Row:
    tensors = [peers.random_tensor(spec) for spec in problems.steps_of(request)[0].values()]
    calls = {name: peers.call_for(name, request, tensors) for name in names}
    times = {name: timer.microseconds(call) for name, call in calls.items() if call}
    if request.get("op") in REORDERED and calls["eager"]:
        torch.use_deterministic_algorithms(True, warn_only=True)
        times["deterministic"] = timer.microseconds(calls["eager"])
        torch.use_deterministic_algorithms(False)
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("--kiln", default="build/bin/kiln", help="the command")
    parser.add_argument("--out", type=Path, help="also write the results here, as JSON")
    options = parser.parse_args()
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Or JAX takes most of the GPU.
    torch.set_default_device("cuda")
    torch.backends.cudnn.benchmark = True
    torch.utils.deterministic.fill_uninitialized_memory = False

    requests = SUITES[options.suite]()
    exact = timing.time_kiln(options.kiln, requests, "exact")
    dynamic = timing.time_kiln(options.kiln, requests, "dynamic")
    timer = timing.PeerTimer()
    results: dict[str, Any] = {"bandwidth": timer.copy_bandwidth(), "rows": []}
    for ours, general in zip(exact, dynamic, strict=True):
        if ours["name"] == "copy":
            continue
        request = json.loads(ours["request"])
        row = {
            "name": problems.describe(request) if requests else ours["name"],
            "floor": (ours["bytes"] - every_operator.unread_bytes(request)) / results["bandwidth"],
            "kiln": ours["microseconds"],
            "dynamic": general["microseconds"],
            "kernels": ours["kernels"],
        }
        names = ["eager"] if requests else ["eager", "compile", "cupy", "jax"]
        results["rows"].append(row | time_peers(timer, request, names))
        if options.out:  # As it goes, since a peer may run out of memory.
            options.out.write_text(json.dumps(results))

    print(f"{torch.cuda.get_device_name()}; a copy moves {results['bandwidth'] / 1e6:.2f} TB/s\n")
    print(report.table(results["rows"]))


if __name__ == "__main__":
    main()
