#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "cache/key.h"

namespace kiln::cache {

using Warn = std::function<void(std::string_view)>;

/// Keys to bytes, for any number of threads. No fault of the store or of an entry is thrown: it is
/// a warning, and a miss.
class Store {
 public:
  virtual ~Store() = default;

  virtual std::optional<std::string> get(const Key& key) = 0;
  virtual void put(const Key& key, std::string_view value) = 0;
};

}  // namespace kiln::cache
