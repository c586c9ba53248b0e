#include "runtime/request/reading.h"

#include <kiln/requests.h>

namespace kiln::request {

std::string json_in(const cache::File& file) {
  if (file.size() > max_request_bytes)
    fail(ErrorKind::limit, "its {} bytes are past the limit of {}", file.size(), max_request_bytes);
  return file.read(0, file.size());
}

}  // namespace kiln::request
