#include <stdexcept>

#include "cache/remote/remote_store.h"

namespace kiln::cache {

// NOLINTNEXTLINE(performance-unnecessary-value-param)
std::unique_ptr<Store> open_remote_store(const RemoteAddress& /*address*/, Warn /*warn*/) {
  throw std::invalid_argument(
      "this Kiln has no remote store; install hiredis and build with -DKILN_REDIS=ON");
}

}  // namespace kiln::cache
