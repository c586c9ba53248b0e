#pragma once

#include <memory>

#include "cache/remote/address.h"
#include "cache/store.h"

namespace kiln::cache {

/// Entries on a Redis or Valkey server. It connects at its first use. After a failure it rests,
/// and misses at once, for a minute and then for twice as long each time.
///
/// Throws std::invalid_argument if Kiln was built without hiredis.
std::unique_ptr<Store> open_remote_store(const RemoteAddress& address, Warn warn);

}  // namespace kiln::cache
