"""What a user's own kernel costs in Kiln and in CuPy. It needs an NVIDIA GPU, CuPy and PyTorch.

python tools/side_by_side/own_kernels.py
"""

import functools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping

import cupy
import numpy as np
import torch

import kiln

ADD = """extern "C" __global__ void add(const float* x, float* y, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += x[i];
}"""
BLOCK_SUM = """#include <cub/block/block_reduce.cuh>
extern "C" __global__ void block_sum(float* x) {
  using Reduce = cub::BlockReduce<float, 256>;
  __shared__ Reduce::TempStorage storage;
  const float total = Reduce(storage).Sum(x[threadIdx.x]);
  if (threadIdx.x == 0) *x = total;
}"""
#: A process that prints the time from the source's text to the kernel's end. The device is open.
STARTER = """import sys, time, cupy, numpy
x = cupy.asarray(numpy.ones(256, "float32"))
start = time.perf_counter()
{}
cupy.cuda.Device().synchronize()
print((time.perf_counter() - start) * 1e3)
assert x.get()[0] == 256
"""
STARTS = {
    "cupy.RawKernel": "cupy.RawKernel(sys.argv[1], 'block_sum')((1,), (256,), (x,))",
    "Kiln, with its import": "import kiln; kiln.runtime_for(x).compile(sys.argv[1], ['block_sum'])"
    ".function('block_sum').launch(1, 256, x)",
}
#: Too few launches to fill the driver's queue, so that the CPU never waits for the GPU.
BURST = 500
ROUNDS = 201


def microseconds_of(calls: Mapping[str, Callable[[], object]]) -> dict[str, float]:
    """The CPU's median time for each call. They take turns, so that any drift is shared."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(ROUNDS):
        for name, call in calls.items():
            torch.cuda.synchronize()
            start = time.perf_counter()
            for _ in range(BURST):
                call()
            times[name].append((time.perf_counter() - start) / BURST * 1e6)
    torch.cuda.synchronize()
    return {name: statistics.median(each) for name, each in times.items()}


def cost_of_launches() -> dict[str, float]:
    """On the current stream. Each contestant adds ones to an array of its own."""
    n, sized = 256, np.int32(256)
    x, tx = cupy.ones(n, "float32"), torch.ones(n, device="cuda")
    ys, ty = [cupy.zeros_like(x) for _ in range(3)], torch.zeros_like(tx)
    raw = cupy.RawKernel(ADD, "add")
    launch = kiln.runtime_for(x).compile(ADD, ["add"]).function("add").launch
    times = microseconds_of(
        {
            "cupy.RawKernel": functools.partial(raw, (1,), (n,), (x, ys[0], sized)),
            "Kiln, CuPy's arrays": functools.partial(launch, (1,), (n,), x, ys[1], sized),
            "Kiln, CuPy's arrays, a plain int": functools.partial(launch, 1, n, x, ys[2], n),
            "Kiln, PyTorch's tensors": functools.partial(launch, (1,), (n,), tx, ty, sized),
        }
    )
    if any(y.tolist() != [ROUNDS * BURST] * n for y in (*ys, ty)):
        raise SystemExit("a kernel's result is wrong")
    return times


def times_to_start(processes: int = 6) -> tuple[dict[str, float], dict[str, float]]:
    """Of a CUB kernel, in ms: in the first process, and the median in those that find it cached."""
    times: dict[str, list[float]] = {name: [] for name in STARTS}
    with tempfile.TemporaryDirectory() as folder:
        env = os.environ | {"CUPY_CACHE_DIR": f"{folder}/cupy", "KILN_CACHE_DIR": f"{folder}/kiln"}
        for _ in range(processes):
            for name, start in STARTS.items():
                command = [sys.executable, "-c", STARTER.format(start), BLOCK_SUM]
                times[name].append(float(subprocess.check_output(command, env=env)))
    first = {name: each[0] for name, each in times.items()}
    return first, {name: statistics.median(each[1:]) for name, each in times.items()}


def show(title: str, figures: Mapping[str, float]) -> None:
    print(title)
    for name, figure in figures.items():
        print(f"  {name:<36}{figure:8.2f}")


def main() -> None:
    print(f"{torch.cuda.get_device_name()}, CuPy {cupy.__version__}, PyTorch {torch.__version__}")
    show("A launch on the default stream, us", cost_of_launches())
    with torch.cuda.stream(torch.cuda.Stream()), cupy.cuda.Stream(non_blocking=True):
        show("A launch on another stream, us", cost_of_launches())
    first, later = times_to_start()
    show("A CUB kernel in the first process, ms", first)
    show("A CUB kernel in a later process, ms", later)


if __name__ == "__main__":
    main()
