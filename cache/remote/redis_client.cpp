#include "cache/remote/redis_client.h"

#include <charconv>

namespace kiln::cache {
namespace {

/// A slot that is on the move takes two. More means that the nodes disagree for now.
constexpr int most_redirections = 5;
constexpr std::size_t most_connections = 64;

}  // namespace

// As in "MOVED 3999 10.0.0.7:6381". The host may be IPv6, or empty for the sender's.
std::optional<RedisClient::Node> RedisClient::redirection(std::string_view error,
                                                          const Node& sender) {
  if (!error.starts_with("MOVED ") && !error.starts_with("ASK ")) return std::nullopt;
  const std::string_view place = error.substr(error.rfind(' ') + 1);
  const std::size_t colon = place.rfind(':');
  if (colon == std::string_view::npos) return std::nullopt;
  Node node{colon == 0 ? sender.host : std::string(place.substr(0, colon))};
  std::from_chars(place.data() + colon + 1, place.data() + place.size(), node.port);
  return node.port > 0 ? std::optional(node) : std::nullopt;
}

// There is no map of slots: a key is seldom asked for twice, and the extra trip is far less than a
// compile.
std::optional<std::string> RedisClient::call(const std::vector<std::string_view>& words,
                                             RedisConnection::Deadline deadline) {
  if (connections_.size() > most_connections) connections_.clear();
  Node node{address_.host, address_.port};
  bool asking = false;
  for (int redirections = 0;; ++redirections) {
    try {
      return call_node(node, asking, words, deadline);
    } catch (const RedisConnection::Refused& error) {
      const std::optional<Node> next = redirection(error.what(), node);
      if (!next || redirections == most_redirections) throw;
      node = *next;
      asking = std::string_view(error.what()).starts_with("ASK");
    }
  }
}

std::optional<std::string> RedisClient::call_node(const Node& node, bool asking,
                                                  const std::vector<std::string_view>& words,
                                                  RedisConnection::Deadline deadline) {
  RemoteAddress address = address_;
  address.host = node.host;
  address.port = node.port;
  // An old connection earns one more try: servers close idle ones, and after a failover it leads to
  // a replica, where a new one may not.
  for (;;) {
    const bool is_new = !connections_.contains(node);
    try {
      RedisConnection& connection = connections_.try_emplace(node, address, deadline).first->second;
      if (asking) connection.call({"ASKING"}, deadline);
      return connection.call(words, deadline);
    } catch (const RedisConnection::Broken&) {
      connections_.erase(node);
      if (is_new) throw;
    } catch (const RedisConnection::Refused& error) {
      const std::string_view message = error.what();
      const bool demoted = (message.starts_with("READONLY") && words[0] == "SET") ||
                           message.starts_with("MASTERDOWN") || message.starts_with("NOAUTH");
      if (is_new || !demoted) throw;
      connections_.erase(node);
    }
  }
}

}  // namespace kiln::cache
