"""Operators as users define them."""

import json

TRANSPOSE_SOURCE = """#include "lib/tile.h"

template <class T, int TILE, int COLUMNS>
__global__ void scaled_transpose(T* y, const T* x, int rows, float scale) {
  __shared__ T tile[TILE][TILE + PADDING];
  int column = blockIdx.x * TILE + threadIdx.x, row = blockIdx.y * TILE + threadIdx.y;
  if (row < rows && column < COLUMNS) tile[threadIdx.y][threadIdx.x] = x[row * COLUMNS + column];
  __syncthreads();
  column = blockIdx.x * TILE + threadIdx.y, row = blockIdx.y * TILE + threadIdx.x;
  if (row < rows && column < COLUMNS)
    y[column * rows + row] = T(float(tile[threadIdx.x][threadIdx.y]) * scale + OFFSET);
}
"""

TRANSPOSE = {
    "name": "my.scaled_transpose",
    "file": "transpose.cu",
    "kernel": "scaled_transpose<{T}, {TILE}, {columns}>",
    "inputs": [{"name": "x", "dtype": "T", "shape": ["rows", "columns"]}],
    "outputs": [{"name": "y", "dtype": "T", "shape": ["columns", "rows"]}],
    "attrs": {"scale": 1.0},
    "tune": {"TILE": [16, 8, 32]},
    "grid": ["ceil_div(columns, TILE)", "ceil_div(rows, TILE)"],
    "block": ["TILE", "TILE"],
    "arguments": ["y", "x", "rows", "scale"],
}


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def write_transpose(folder, offset=0, **changes):
    """Its OFFSET is three includes deep. Returns the definition's file."""
    files = {
        "transpose.cu": TRANSPOSE_SOURCE,
        "lib/tile.h": '#include "detail/padding.h"\n',
        "lib/detail/padding.h": '#include "../../offset.h"\nconstexpr int PADDING = 1;\n',
        "offset.h": f"#define OFFSET {offset}\n",
        "transpose.json": json.dumps(TRANSPOSE | changes),
    }
    write_files(folder, files)
    return folder / "transpose.json"


#: y + a * x, four elements at a time, with any number of axes.
AXPY = {
    "name": "my.axpy",
    "source": """__global__ void axpy(float a, const float4* x, float4* y, unsigned short packs) {
      const int i = blockIdx.x * blockDim.x + threadIdx.x;
      if (i >= packs) return;
      const bool aligned = ((unsigned long long)x | (unsigned long long)y) % 16 == 0;
      const float4 p = x[i], q = y[i];
      if (aligned) y[i] = make_float4(q.x + a * p.x, q.y + a * p.y, q.z + a * p.z, q.w + a * p.w);
    }""",
    "kernel": "axpy",
    "inputs": [
        {"name": "x", "dtype": "float32", "shape": ["..."]},
        {"name": "y", "dtype": "float32", "shape": ["..."]},
    ],
    "outputs": [{"name": "sum", "dtype": "float32", "shape": ["..."], "initial": "y"}],
    "attrs": {"a": None},
    "restrictions": ["size(x) % 4 == 0"],
    "grid": "ceil_div(size(x) / 4, 2 * wave_size)",
    "block": "2 * wave_size",
    "arguments": ["a", "x", "sum", "size(x) / 4"],
}

#: How often each row has each value below `bins`, and its largest. The sizes are macros.
HISTOGRAM = {
    "name": "my.histogram",
    "source": """extern "C" __global__ void histogram(int* counts, int* most, const T* x, int n) {
      for (int i = threadIdx.x * STEP; i < n; i += THREADS * STEP)
        for (int j = i; j < i + STEP && j < n; ++j) {
          const int value = x[blockIdx.x * n + j];
          if (value < BINS) atomicAdd(&counts[blockIdx.x * BINS + value], 1);
          atomicMax(&most[blockIdx.x], value);
        }
    }""",
    "kernel": "histogram",
    "options": ["-DT={T}", "-DBINS={bins}", "-DTHREADS={THREADS}", "-DSTEP={STEP}"],
    "inputs": [{"name": "x", "dtype": "T", "shape": ["batch...", "n"]}],
    "outputs": [
        {"name": "counts", "dtype": "int32", "shape": ["batch...", "bins"], "initial": 0},
        {"name": "most", "dtype": "int32", "shape": ["batch..."], "initial": -1},
    ],
    "dtypes": {"T": ["uint8", "int32"]},
    "attrs": {"bins": 4},
    "tune": {"STEP": [1, 2, 4], "THREADS": [64, 32, 2048, 16]},
    "restrictions": ["STEP * THREADS >= 64 && STEP * THREADS != 128"],
    "grid": "n > 0 ? batch : 0",
    "block": "THREADS",
    "arguments": ["counts", "most", "x", "n"],
}

#: The sum of each wave's elements.
WAVE_SUMS = {
    "name": "my.wave_sums",
    "source": """__global__ void wave_sums(long long* sums, const long long* x) {
      long long sum = x[blockIdx.x * warpSize + threadIdx.x];
      for (int step = warpSize / 2; step > 0; step /= 2) sum += __shfl_down_sync(~0u, sum, step);
      if (threadIdx.x == 0) sums[blockIdx.x] = sum;
    }""",
    "kernel": "wave_sums",
    "inputs": [{"name": "x", "dtype": "int64", "shape": ["n"]}],
    "outputs": [{"name": "sums", "dtype": "int64", "shape": ["n / wave_size"]}],
    "grid": "size(sums)",
    "block": "wave_size",
    "arguments": ["sums", "x"],
}
