// The names under which a user's source includes the headers of kernel_templates/kiln/dialect/.
#pragma once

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

}  // namespace kiln
