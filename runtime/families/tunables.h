// The decisions that planners leave open to tuning.
#pragma once

#include <kiln/tensor.h>

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace kiln {

/// Options by the names of their tunable parameters.
using Tuning = std::map<std::string, std::string>;

struct Tunable {
  std::string name;
  std::vector<std::string> options;
  std::string chosen;
  /// If the best option depends on those of the next few parameters: each way to set them all.
  std::vector<Dims> combinations;
};

/// How a planner asks which option to take.
class Tunables {
 public:
  /// `tune` sees each parameter at its usual option, and may choose another.
  explicit Tunables(std::function<void(Tunable&)> tune = {}) : tune_(std::move(tune)) {}

  /// The index of the tuned option, or else `usual`.
  std::size_t choose(Tunable tunable, std::size_t usual);
  std::size_t choose(std::string_view name, std::vector<std::string> options, std::size_t usual) {
    return choose({std::string(name), std::move(options)}, usual);
  }
  /// The same among numbers. `others` need not have `usual`.
  std::int64_t choose(std::string_view name, std::int64_t usual, Dims others);

 private:
  std::function<void(Tunable&)> tune_;
};

}  // namespace kiln
