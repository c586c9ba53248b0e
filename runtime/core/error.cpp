#include <kiln/error.h>

namespace kiln {

std::string_view name_of(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::invalid_argument: return "invalid_argument";
    case ErrorKind::limit: return "limit";
    case ErrorKind::unavailable: return "unavailable";
    case ErrorKind::compile: return "compile";
    case ErrorKind::device: return "device";
    case ErrorKind::io: return "io";
    case ErrorKind::internal: break;
  }
  return "internal";
}

}  // namespace kiln
