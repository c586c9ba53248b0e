"""Whole models through torch.compile: Kiln's back end, Inductor, and eager PyTorch.

Each contestant has a process of its own, with empty caches. They build their models at once, and
then take turns.
"""

import argparse
import functools
import multiprocessing
import os
import runpy
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import torch

from report import markdown
from timing import Timer

ROUNDS, CALLS = 9, 10
COMPILERS: dict[str, Callable[[Any], Any]] = {
    "kiln": functools.partial(torch.compile, backend="kiln", options={"fallback": False}),
    "inductor": torch.compile,
    "eager": lambda function: function,
}
CACHES = ["KILN_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"]


def seconds(work: Callable[[], Any], times: int = 1) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(times):
        work()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / times


def milliseconds(step: Callable[[], Any]) -> float:
    return 1e3 * statistics.median([seconds(step, CALLS) for _ in range(ROUNDS + 1)][1:])


def measure(options: Any, workload: str, contestant: str, ready: Any, turn: Any) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {name: f"{folder}/{name}" for name in CACHES} | {"CUDA_CACHE_DISABLE": "1"}
        torch.manual_seed(0)
        torch.backends.cudnn.benchmark = True
        torch.set_grad_enabled(False)
        try:
            function, inputs = runpy.run_path(options.suite)["WORKLOADS"][workload](False)
            if hasattr(function, "optimiser"):
                step = functools.partial(
                    function.step, COMPILERS[contestant](function.loss), *inputs
                )
            else:
                step = functools.partial(COMPILERS[contestant](function), *inputs)
            torch.cuda.synchronize()
        finally:
            ready.wait()
        with turn:
            row = time_step(step)
    print(workload, contestant, *(f"{row[key]:.3f}" for key in list(row)[:-1]), file=sys.stderr)
    return row


def time_step(step: Callable[[], Any]) -> dict[str, Any]:
    row: dict[str, Any] = {"First result, s": seconds(step)}
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    step()
    row["Peak memory, MB"] = (torch.cuda.max_memory_allocated() - before) / 1e6
    row["Plain call, ms"] = milliseconds(step)
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        seconds(step)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), stream=stream):
        step()
    row["In a CUDA graph, ms"] = milliseconds(graph.replay)
    return row | {"kernels": Timer.trace(lambda: seconds(graph.replay))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="+", help="the keys of the suite's WORKLOADS")
    parser.add_argument("--suite", default=str(Path(__file__).with_name("model_suite.py")))
    parser.add_argument("--contestants", nargs="+", choices=COMPILERS, default=list(COMPILERS))
    parser.add_argument("--kernels", type=Path, help="a file for the time of each kernel")
    options = parser.parse_args()

    runs = [(name, each) for name in options.workloads for each in options.contestants]
    context: Any = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(len(runs), context) as pool:
        ready, turn = manager.Barrier(len(runs)), manager.Lock()
        futures = [pool.submit(measure, options, *run, ready, turn) for run in runs]
        rows = [future.result() for future in futures]
    figures = [key for key in rows[0] if key != "kernels"]
    table = [
        [*run, *(f"{row[key]:.3f}" for key in figures), str(len(row["kernels"]))]
        for run, row in zip(runs, rows, strict=True)
    ]
    print(markdown(["Workload", "Contestant", *figures, "Kernels"], table))
    if options.kernels:
        lines = [
            f"{' '.join(run)} {taken:.1f} {name}\n"
            for run, row in zip(runs, rows, strict=True)
            for name, taken in row["kernels"]
        ]
        options.kernels.write_text("".join(lines))


if __name__ == "__main__":
    main()
