// A stand-in for NVTX, which writes the ranges to standard error.

#include <cstdio>

extern "C" int nvtxRangePushA(const char* title) { return std::fprintf(stderr, "[%s", title); }
extern "C" int nvtxRangePop() { return std::fputs("]\n", stderr); }
