#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <mutex>

#include "cache/bytes.h"
#include "cache/entry.h"
#include "cache/remote/redis_client.h"
#include "cache/remote/remote_store.h"

namespace kiln::cache {
namespace {

using Clock = std::chrono::steady_clock;

/// A server that has answered before is likely to be back soon.
constexpr std::chrono::seconds first_rest_if_known{1};
constexpr std::chrono::seconds first_rest = std::chrono::minutes(1);
constexpr std::chrono::seconds longest_rest = std::chrono::minutes(64);

class RedisStore final : public Store {
 public:
  RedisStore(const RemoteAddress& address, Warn warn)
      : address_(address), warn_(std::move(warn)), client_(address) {}

  std::optional<std::string> get(const Key& key) override {
    const std::scoped_lock lock(mutex_);
    const std::optional<std::string> entry = call({"GET", name_of(key)});
    if (!entry) return std::nullopt;
    try {
      std::string value = decode_value(*entry, key);
      if (!address_.read_only && address_.expiry.count() > 0)
        call({"EXPIRE", name_of(key), expiry()});
      return value;
    } catch (const FormatError& error) {
      if (!std::exchange(warned_of_damage_, true))
        warn_(fmt::format("ignoring a damaged entry on {}: {}", server(), error.what()));
      return std::nullopt;
    }
  }

  void put(const Key& key, std::string_view value) override {
    if (address_.read_only) return;
    const std::string entry = encode_entry(key, value);
    const std::scoped_lock lock(mutex_);
    address_.expiry.count() > 0 ? call({"SET", name_of(key), entry, "EX", expiry()})
                                : call({"SET", name_of(key), entry});
  }

 private:
  static std::string name_of(const Key& key) { return "kiln:v1:" + key.digest(); }
  std::string expiry() const { return std::to_string(address_.expiry.count()); }
  std::string server() const {
    return fmt::format("the remote store {}:{}", address_.host, address_.port);
  }

  /// Nothing if it fails, or while the store rests.
  std::optional<std::string> call(const std::vector<std::string_view>& words) {
    const Clock::time_point start = Clock::now();
    if (start < resting_until_) return std::nullopt;
    try {
      std::optional<std::string> reply = client_.call(words, start + address_.timeout);
      note_answer();
      if (words[0] == "SET") in_trouble_ = false;
      return reply;
    } catch (const RedisConnection::Refused& error) {
      // Most refusals pass (LOADING, BUSY, NOREPLICAS, OOM), and asking again costs little.
      note_answer();
      warn_once(words[0] == "GET" ? "going on without" : "new kernels are not being saved to",
                error);
    } catch (const RedisConnection::Broken& error) {
      patience_ -= Clock::now() - start;
      patience_ > Clock::duration::zero() ? warn_once("going on without", error) : rest(error);
    }
    return std::nullopt;
  }

  void note_answer() {
    patience_ = address_.timeout;
    next_rest_ = first_rest_if_known;
  }

  void warn_once(std::string_view consequence, const std::exception& cause) {
    if (!std::exchange(in_trouble_, true))
      warn_(fmt::format("{} {} for now: {}", consequence, server(), cause.what()));
  }

  void rest(const std::exception& cause) {
    warn_(fmt::format("going on without {} for {} s: {}", server(), next_rest_.count(),
                      cause.what()));
    resting_until_ = Clock::now() + next_rest_;
    next_rest_ = std::min(2 * next_rest_, longest_rest);
  }

  RemoteAddress address_;
  Warn warn_;
  std::mutex mutex_;
  RedisClient client_;
  /// How much more time failures may cost before a rest. A restart makes many, but quick ones.
  Clock::duration patience_{};
  Clock::time_point resting_until_;
  std::chrono::seconds next_rest_ = first_rest;
  /// From a warning until the next save.
  bool in_trouble_ = false;
  bool warned_of_damage_ = false;
};

}  // namespace

std::unique_ptr<Store> open_remote_store(const RemoteAddress& address, Warn warn) {
  return std::make_unique<RedisStore>(address, std::move(warn));
}

}  // namespace kiln::cache
