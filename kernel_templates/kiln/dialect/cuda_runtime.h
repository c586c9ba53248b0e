// <cuda_runtime.h>, and the other headers that a kernel includes by habit. Under nvcc they bring
// much of the C library with them, and kernels rely on that. The host's API is not here.
#pragma once

#include <kiln/dialect/std/limits.h>
#include <kiln/dialect/std/math.h>
#include <kiln/dialect/std/new.h>
#include <kiln/dialect/std/stdlib.h>

// Without it, a header that also serves CPUs defines its own fminf and the like.
#ifndef __CUDACC__
#define __CUDACC__ 1
#endif
