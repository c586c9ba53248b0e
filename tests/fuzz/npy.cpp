#include "runtime/request/npy.h"

#include <kiln/error.h>

#include "runtime/core/layout.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace kiln;
  try {
    const request::NpyHeader header = request::parse_npy_header({data, size}, size);
    const auto spanned =
        static_cast<std::size_t>(reach_of(header.spec).size()) * size_of(header.spec.dtype);
    if (header.offset + spanned != size) __builtin_trap();
  } catch (const Error&) {
    // The one right way to refuse.
  }
  return 0;
}
