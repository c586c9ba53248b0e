"""Times Kiln beside PyTorch, and beside CuPy and JAX where they are installed, on an NVIDIA GPU."""

import argparse
import json
import os
from pathlib import Path

import torch

import peers
import problems
import report
import timing


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=["reference", "random", "small"])
    parser.add_argument("--kiln", default="build/bin/kiln", help="the command")
    parser.add_argument("--out", type=Path, help="also write the results here, as JSON")
    options = parser.parse_args()
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Or JAX takes most of the GPU.

    suites = {
        "reference": None,
        "random": [problems.large_problem(seed) for seed in range(200)],
        "small": problems.small_problems(),
    }
    requests = suites[options.suite]
    exact = timing.time_kiln(options.kiln, requests, "exact")
    dynamic = timing.time_kiln(options.kiln, requests, "dynamic")
    timer = timing.PeerTimer()
    bandwidth = timer.copy_bandwidth()

    rows = []
    for ours, general in zip(exact, dynamic, strict=True):
        if ours["name"] == "copy":
            continue
        request = json.loads(ours["request"])
        row = {
            "name": problems.describe(request) if requests else ours["name"],
            "floor": ours["bytes"] / bandwidth,
            "kiln": ours["microseconds"],
            "dynamic": general["microseconds"],
        }
        tensors = [peers.random_tensor(spec) for spec in problems.steps_of(request)[0].values()]
        for peer in ["eager"] if requests else ["eager", "compile", "cupy", "jax"]:
            if call := peers.call_for(peer, request, tensors):
                row[peer] = timer.microseconds(call)
        rows.append(row)

    print(f"{torch.cuda.get_device_name()}; a copy moves {bandwidth / 1e6:.2f} TB/s\n")
    print(report.table(rows))
    if options.out:
        options.out.write_text(json.dumps({"bandwidth": bandwidth, "rows": rows}, indent=1))


if __name__ == "__main__":
    main()
