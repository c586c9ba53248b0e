#pragma once

#include <map>
#include <tuple>
#include <utility>

#include "cache/remote/redis_connection.h"

namespace kiln::cache {

/// Commands to one server, or to the cluster that it is a node of. It connects when it needs to.
/// For one thread.
class RedisClient {
 public:
  explicit RedisClient(RemoteAddress address) : address_(std::move(address)) {}

  /// As RedisConnection::call, on whichever node has the key.
  std::optional<std::string> call(const std::vector<std::string_view>& words,
                                  RedisConnection::Deadline deadline);

 private:
  struct Node {
    std::string host;
    int port = 0;
    bool operator<(const Node& other) const {
      return std::tie(host, port) < std::tie(other.host, other.port);
    }
  };

  /// The node that a MOVED or an ASK from `sender` names. Nothing for any other error.
  static std::optional<Node> redirection(std::string_view error, const Node& sender);
  std::optional<std::string> call_node(const Node& node, bool asking,
                                       const std::vector<std::string_view>& words,
                                       RedisConnection::Deadline deadline);

  RemoteAddress address_;
  std::map<Node, RedisConnection> connections_;
};

}  // namespace kiln::cache
