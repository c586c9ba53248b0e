"""Times Kiln beside PyTorch, and beside CuPy and JAX where they are installed, on an NVIDIA GPU."""

import argparse
import json
import os
from pathlib import Path
from typing import Any

import torch

import every_operator
import kiln
import ours
import peers
import problems
import report
import timing

SUITES = {
    "reference": ours.reference_problems,
    "random": lambda: [problems.large_problem(seed) for seed in range(200)],
    "small": problems.small_problems,
    "dense": problems.dense_problems,
    "operators": every_operator.large_problems,
}
#: Those for which PyTorch has other kernels when it must be deterministic, as Kiln always is.
REORDERED = ("cumsum", "gather_backward", "sparse_to_dense")


class Comparison:
    def __init__(self, suite: str) -> None:
        self.suite = suite
        self.timer = timing.Timer()
        self.bandwidth = self.timer.copy_bandwidth()
        self.runtimes = {
            "kiln": kiln.Runtime(device="cuda", specialize="exact"),
            "dynamic": kiln.Runtime(device="cuda", specialize="dynamic"),
        }

    def row(self, request: problems.Request) -> report.Row:
        tensors = [peers.random_tensor(spec) for spec in problems.steps_of(request)[0].values()]
        names = ["eager", "compile", "cupy", "jax"] if self.suite == "reference" else ["eager"]
        calls = {
            name: ours.call_for(runtime, request, tensors, self.timer.ballast)
            for name, runtime in self.runtimes.items()
        }
        calls |= {name: call for name in names if (call := peers.call_for(name, request, tensors))}
        title = request.get("id") or problems.describe(request)
        if self.suite in ("reference", "dense"):
            found, wanted = (ours.as_tuple(calls[name]()) for name in ("kiln", "eager"))
            if not all(peers.agree(a, b) for a, b in zip(found, wanted, strict=True)):
                raise SystemExit(f"{title}: Kiln and PyTorch disagree")
        moved = ours.bytes_moved(request, tensors, calls["kiln"]()) - every_operator.unread_bytes(
            request
        )
        row = {"name": title, "floor": moved / self.bandwidth}
        row |= {name: self.timer.microseconds(call) for name, call in calls.items()}
        if request.get("op") in REORDERED:
            torch.use_deterministic_algorithms(True, warn_only=True)
            row["deterministic"] = self.timer.microseconds(calls["eager"])
            torch.use_deterministic_algorithms(False)
        return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=[*SUITES, "calls"])
    parser.add_argument("--out", type=Path, help="also write the results here, as JSON")
    options = parser.parse_args()
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Or JAX takes most of the GPU.
    if options.suite == "calls":
        return print(report.table(timing.cost_of_calls()))
    torch.set_default_device("cuda")
    torch.backends.cudnn.benchmark = True
    torch.utils.deterministic.fill_uninitialized_memory = False

    requests = SUITES[options.suite]()
    for mode in ("exact", "dynamic"):
        ours.warm(requests, mode)
    comparison = Comparison(options.suite)
    results: dict[str, Any] = {"bandwidth": comparison.bandwidth, "rows": []}
    for request in requests:
        results["rows"].append(comparison.row(request))
        if options.out:  # As it goes, since a peer may run out of memory.
            options.out.write_text(json.dumps(results))

    print(f"{torch.cuda.get_device_name()}; a copy moves {results['bandwidth'] / 1e6:.2f} TB/s\n")
    print(report.table(results["rows"]))


if __name__ == "__main__":
    main()
