#include "runtime/families/tunables.h"

#include <algorithm>

namespace kiln {

std::size_t Tunables::choose(Tunable tunable, std::size_t usual) {
  if (!tune_) return usual;
  tunable.chosen = tunable.options[usual];
  tune_(tunable);
  return static_cast<std::size_t>(std::ranges::find(tunable.options, tunable.chosen) -
                                  tunable.options.begin());
}

std::int64_t Tunables::choose(std::string_view name, std::int64_t usual, Dims others) {
  if (std::ranges::count(others, usual) == 0)
    others.insert(std::ranges::upper_bound(others, usual), usual);
  std::vector<std::string> options;
  for (const std::int64_t number : others) options.push_back(std::to_string(number));
  const auto index = static_cast<std::size_t>(std::ranges::find(others, usual) - others.begin());
  return others[choose(name, std::move(options), index)];
}

}  // namespace kiln
