#include "runtime/backends/dialect.h"

namespace kiln {

std::span<const DialectHeader> dialect_headers() { return {}; }

}  // namespace kiln
