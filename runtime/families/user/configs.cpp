#include "runtime/families/user/configs.h"

#include <algorithm>

#include "runtime/core/error.h"
#include "runtime/core/text.h"
#include "runtime/targets/launch_limits.h"

namespace kiln {
namespace {

/// Steps to the next combination, as an odometer does. False once it is back at the first.
bool advance(const std::vector<Definition::Tunable>& tunables, Dims& values) {
  for (auto tunable = tunables.rbegin(); tunable != tunables.rend(); ++tunable) {
    const Dims& candidates = tunable->candidates;
    const auto next = std::ranges::find(candidates, values[tunable->slot]) + 1;
    values[tunable->slot] = next != candidates.end() ? *next : candidates.front();
    if (next != candidates.end()) return true;
  }
  return false;
}

const IntegerExpression* broken_restriction(const Definition& definition, const Dims& values) {
  for (const IntegerExpression& restriction : definition.restrictions) {
    if (at_place("restrictions", [&] { return restriction.evaluate(values); }) == 0)
      return &restriction;
  }
  return nullptr;
}

/// As with the sum of no elements.
bool initial_values_will_do(const Definition& definition, const Dims& values) {
  const auto is_empty = [&](const Definition::Tensor& tensor) {
    return values[tensor.size_slot] == 0;
  };
  return std::ranges::any_of(definition.inputs, is_empty) &&
         std::ranges::all_of(definition.outputs, [&](const Definition::Tensor& output) {
           return is_empty(output) || !std::holds_alternative<std::monostate>(output.initial);
         });
}

Geometry geometry_at(const Definition& definition, const Dims& values, const Target& target) {
  const auto sizes_of = [&](std::string_view key, const std::vector<IntegerExpression>& sizes) {
    std::array<std::int64_t, 3> evaluated = {1, 1, 1};
    for (std::size_t i = 0; i < sizes.size(); ++i)
      evaluated.at(i) = at_place(key, [&] { return sizes[i].evaluate(values); });
    return evaluated;
  };
  const LaunchSizes sizes{sizes_of("grid", definition.grid), sizes_of("block", definition.block),
                          sizes_of("shared_bytes", {definition.shared_bytes})[0]};
  for (std::size_t i = 0; i < definition.grid.size(); ++i) {
    if (sizes.grid.at(i) == 0 && !initial_values_will_do(definition, values))
      reject("grid[{}]: {} is 0, so nothing would write the outputs", i,
             quote(definition.grid[i].text()));
  }
  return checked_geometry(sizes, target);
}

/// As in `rows = 4, TILE = 16`.
std::string describe(const Definition& definition, const Dims& values) {
  std::vector<std::string> parts;
  for (std::size_t slot = 0; slot < values.size(); ++slot) {
    if (!definition.slot_names[slot].ends_with(')'))
      parts.push_back(fmt::format("{} = {}", definition.slot_names[slot], values[slot]));
  }
  return join(parts);
}

[[noreturn]] void refuse(const Definition& definition, const Dims& first, const Target& target) {
  const std::string place =
      fmt::format("{}at {}", definition.tunables.empty() ? "" : "no candidate will do; ",
                  describe(definition, first));
  at_place(place, [&] {
    if (const IntegerExpression* broken = broken_restriction(definition, first))
      reject("restrictions: {} does not hold", quote(broken->text()));
    geometry_at(definition, first, target);
  });
  fail(ErrorKind::internal, "{} has no candidate, and no reason for that", definition.name);
}

std::vector<UserConfig> candidates_for(const UserCall& call, const Target& target) {
  const Definition& definition = *call.definition;
  Dims values = call.values;
  for (const Definition::Tunable& tunable : definition.tunables)
    values[tunable.slot] = tunable.candidates.front();
  std::vector<UserConfig> candidates;
  do {
    try {
      if (broken_restriction(definition, values) == nullptr)
        candidates.push_back({values, geometry_at(definition, values, target)});
    } catch (const Error&) {
      continue;  // If it was the only one, refuse() meets the same error.
    }
  } while (advance(definition.tunables, values));
  if (candidates.empty()) refuse(definition, values, target);
  return candidates;
}

}  // namespace

UserConfig user_config(const UserCall& call, const Planning& planning) {
  const std::vector<Definition::Tunable>& tunables = call.definition->tunables;
  std::vector<UserConfig> candidates = candidates_for(call, planning.target);
  for (const Definition::Tunable& tunable : tunables) {
    // Its options are those that some candidate has, along with the choices so far.
    Dims options;
    for (const UserConfig& candidate : candidates) {
      if (std::ranges::count(options, candidate.values[tunable.slot]) == 0)
        options.push_back(candidate.values[tunable.slot]);
    }
    Tunable asked{tunable.name};
    for (const std::int64_t option : options) asked.options.push_back(std::to_string(option));
    if (&tunable == tunables.data() && tunables.size() > 1) {
      for (const UserConfig& candidate : candidates) {
        Dims& combination = asked.combinations.emplace_back();
        for (const Definition::Tunable& each : tunables)
          combination.push_back(candidate.values[each.slot]);
      }
    }
    const std::int64_t chosen = options[planning.tunables.choose(std::move(asked), 0)];
    std::erase_if(candidates, [&](const UserConfig& candidate) {
      return candidate.values[tunable.slot] != chosen;
    });
  }
  return candidates.front();
}

}  // namespace kiln
