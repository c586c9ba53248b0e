#pragma once

#include <cstddef>
#include <list>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

namespace kiln {

/// A map from strings that forgets what was used longest ago. The caller does the locking.
template <class Value>
class Lru {
 public:
  explicit Lru(std::size_t capacity) : capacity_(capacity) {}

  Value* find(std::string_view key) {
    const auto found = index_.find(key);
    if (found == index_.end()) return nullptr;
    items_.splice(items_.begin(), items_, found->second);
    return &found->second->second;
  }

  /// Returns the value that had to go, if any, so that the caller can destroy it outside its lock.
  [[nodiscard]] std::optional<Value> insert(std::string_view key, Value value) {
    if (Value* present = find(key)) return std::exchange(*present, std::move(value));
    items_.emplace_front(key, std::move(value));
    index_.emplace(items_.front().first, items_.begin());
    if (items_.size() <= capacity_) return std::nullopt;
    std::optional<Value> oldest = std::move(items_.back().second);
    index_.erase(items_.back().first);
    items_.pop_back();
    return oldest;
  }

 private:
  using Items = std::list<std::pair<std::string, Value>>;

  std::size_t capacity_;
  Items items_;  // The latest first.
  std::unordered_map<std::string_view, typename Items::iterator> index_;
};

}  // namespace kiln
