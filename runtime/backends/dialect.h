// The names under which a user's source includes the headers of kernel_templates/kiln/dialect/.
#pragma once

#include <kiln/module.h>

#include <span>
#include <string>

namespace kiln {

struct DialectHeader {
  /// As in `cstdint` or `hip/hip_fp16.h`.
  std::string name;
  /// It only includes other headers, so the templates' digest covers what it means.
  std::string text;
  /// Whether NVIDIA's toolkit has a header of this name. A source that uses NVIDIA's libraries gets
  /// that one, since they are written against it.
  bool is_nvidias = false;
};

std::span<const DialectHeader> dialect_headers();
/// Null if there is none.
const DialectHeader* find_dialect_header(std::string_view name);

/// The lines that give a user's source what CUDA has built in, for AMD and the host. They go before
/// its macros, and include only the parts that it needs, since all of them slow a small compile.
std::string builtins_for(const Source& source);

}  // namespace kiln
