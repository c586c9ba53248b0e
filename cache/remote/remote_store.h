#pragma once

#include <memory>

#include "cache/remote/address.h"
#include "cache/store.h"

namespace kiln::cache {

/// Entries on a Redis or Valkey server or cluster. It connects at its first use. An error that the
/// server replies with costs only that command. A server that does not reply is given a rest, in
/// which the store misses at once.
///
/// Throws std::invalid_argument if Kiln was built without hiredis.
std::unique_ptr<Store> open_remote_store(const RemoteAddress& address, Warn warn);

}  // namespace kiln::cache
