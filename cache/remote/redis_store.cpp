#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <mutex>

#include "cache/bytes.h"
#include "cache/entry.h"
#include "cache/remote/redis_connection.h"
#include "cache/remote/remote_store.h"

namespace kiln::cache {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::minutes first_rest{1};
constexpr std::chrono::minutes longest_rest{64};

class RedisStore final : public Store {
 public:
  RedisStore(const RemoteAddress& address, Warn warn)
      : address_(address), warn_(std::move(warn)), writable_(!address.read_only) {}

  std::optional<std::string> get(const Key& key) override {
    const std::scoped_lock lock(mutex_);
    try {
      const std::optional<std::string> entry = call({"GET", name_of(key)});
      if (!entry) return std::nullopt;
      std::string value = decode_value(*entry, key);
      if (address_.expiry.count() > 0) write({"EXPIRE", name_of(key), expiry()});
      return value;
    } catch (const FormatError& error) {
      if (!std::exchange(warned_of_damage_, true))
        warn_(fmt::format("ignoring a damaged entry on {}: {}", server(), error.what()));
    } catch (const RedisConnection::Refused& error) {
      rest(error);
    }
    return std::nullopt;
  }

  void put(const Key& key, std::string_view value) override {
    const std::string entry = encode_entry(key, value);
    const std::scoped_lock lock(mutex_);
    address_.expiry.count() > 0 ? write({"SET", name_of(key), entry, "EX", expiry()})
                                : write({"SET", name_of(key), entry});
  }

 private:
  static std::string name_of(const Key& key) { return "kiln:v1:" + key.digest(); }
  std::string expiry() const { return std::to_string(address_.expiry.count()); }
  std::string server() const {
    return fmt::format("the remote store {}:{}", address_.host, address_.port);
  }

  /// A replica, a full server or an account without the right can still be read.
  void write(const std::vector<std::string_view>& words) {
    try {
      if (writable_) call(words);
    } catch (const RedisConnection::Refused& error) {
      writable_ = false;
      warn_(fmt::format("new kernels are not being saved to {}: {}", server(), error.what()));
    }
  }

  /// Nothing while the store rests.
  std::optional<std::string> call(const std::vector<std::string_view>& words) {
    if (Clock::now() < resting_until_) return std::nullopt;
    const Clock::time_point deadline = Clock::now() + address_.timeout;
    // Servers close idle connections, so an old one's failure earns one more try, within the
    // deadline.
    for (bool fresh = !connection_;; fresh = true) {
      try {
        if (fresh) connection_.emplace(address_, deadline);
        std::optional<std::string> reply = connection_->call(words, deadline);
        next_rest_ = first_rest;
        return reply;
      } catch (const RedisConnection::Broken& error) {
        if (!fresh) continue;
        rest(error);
        return std::nullopt;
      }
    }
  }

  void rest(const std::exception& cause) {
    connection_.reset();
    warn_(fmt::format("going on without {} for {} min: {}", server(), next_rest_.count(),
                      cause.what()));
    resting_until_ = Clock::now() + next_rest_;
    next_rest_ = std::min(2 * next_rest_, longest_rest);
  }

  RemoteAddress address_;
  Warn warn_;
  std::mutex mutex_;
  std::optional<RedisConnection> connection_;
  Clock::time_point resting_until_;
  std::chrono::minutes next_rest_ = first_rest;
  bool writable_;
  bool warned_of_damage_ = false;
};

}  // namespace

std::unique_ptr<Store> open_remote_store(const RemoteAddress& address, Warn warn) {
  return std::make_unique<RedisStore>(address, std::move(warn));
}

}  // namespace kiln::cache
