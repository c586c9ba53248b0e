#include "runtime/backends/trace.h"

#include "runtime/backends/library.h"
#include "runtime/core/error.h"
#include "runtime/core/text.h"

namespace kiln {
namespace {

struct Nvtx {
  int (*push)(const char*) = nullptr;
  int (*pop)() = nullptr;
};

Nvtx open_nvtx() {
  // NVIDIA's profilers set this in the program that they start.
  if (environment("NVTX_INJECTION64_PATH").empty()) return {};
  try {
    const Library library(cuda_toolkit_library("NVTX", "KILN_NVTX_LIBRARY",
                                               {"libnvtx3interop.so.1", "libnvToolsExt.so.1"}, "")
                              .require());
    Nvtx bound;
    library.bind(bound.push, "nvtxRangePushA");
    library.bind(bound.pop, "nvtxRangePop");
    return bound;
  } catch (const Error&) {
    return {};  // The profiler still shows the kernels.
  }
}

const Nvtx& nvtx() {
  static const Nvtx opened = open_nvtx();
  return opened;
}

}  // namespace

TraceRange::TraceRange(const std::string& title) {
  if (nvtx().push != nullptr) nvtx().push(title.c_str());
}

TraceRange::~TraceRange() {
  if (nvtx().pop != nullptr) nvtx().pop();
}

}  // namespace kiln
