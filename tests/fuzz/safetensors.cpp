// A .safetensors file, and the index of several.

#include "runtime/request/safetensors.h"

#include <kiln/error.h>

#include "runtime/core/layout.h"
#include "runtime/core/limits.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace kiln;
  const std::string_view file(data, size);
  const auto read = [&](std::uint64_t offset, std::uint64_t count) {
    return std::string(file.substr(offset, count));
  };
  try {
    if (file.starts_with('{')) request::parse_shard_index(file);
    for (const auto& [name, entry] : request::parse_safetensors_header(read, size)) {
      if (entry.begin > entry.end || entry.end > size) __builtin_trap();
      if (entry.dtype && entry.shape.size() <= limits::rank &&
          element_bytes(normalise({*entry.dtype, entry.shape})) != entry.end - entry.begin)
        __builtin_trap();
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::invalid_argument && error.kind() != ErrorKind::limit)
      __builtin_trap();
  }
  return 0;
}
