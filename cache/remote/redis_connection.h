#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "cache/remote/address.h"

struct redisContext;

namespace kiln::cache {

/// A connection on which every wait ends at a deadline. hiredis's own time-out starts afresh at
/// each byte, and its writes can raise SIGPIPE, so it gets to do neither.
class RedisConnection {
 public:
  using Deadline = std::chrono::steady_clock::time_point;

  /// The connection is of no more use.
  struct Broken : std::runtime_error {
    using runtime_error::runtime_error;
  };
  /// The server answered with an error.
  struct Refused : std::runtime_error {
    using runtime_error::runtime_error;
  };

  /// Logs in, and selects the database.
  RedisConnection(const RemoteAddress& address, Deadline deadline);

  /// The reply, if it is a string.
  std::optional<std::string> call(const std::vector<std::string_view>& words, Deadline deadline);

 private:
  void send(const std::vector<std::string_view>& words, Deadline deadline) const;
  void await(short events, Deadline deadline) const;

  std::unique_ptr<redisContext, void (*)(redisContext*)> context_;
};

}  // namespace kiln::cache
