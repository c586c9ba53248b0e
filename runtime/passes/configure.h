#pragma once

#include <functional>
#include <optional>

#include "runtime/passes/lay_out.h"
#include "runtime/passes/schedule.h"

namespace kiln::passes {

/// From the fastest kernels to the most general. All give the same bits.
enum class Variant { exact, dynamic, any_alignment };

/// What overrides the families' own choices.
///
/// A tunable parameter is named by its kernel's problem, as in `map.threads@1f3a9c04`, or by its
/// position among the plan's, as in `map.threads.2`. A position means something only where the
/// order of the kernels is settled.
struct Tunings {
  /// For this plan, under names of either form.
  Tuning given{};
  /// For any kernel with this problem's text, in place of what is given.
  std::function<std::optional<Tuning>(const std::string& problem)> stored{};
  /// Whether the schedule names a parameter by its position. If this is empty, it names none so.
  std::function<bool(std::string_view name)> names_position{};
};

/// What ends the names of a problem's parameters, as `@1f3a9c04` does.
std::string suffix_of_names(const std::string& problem);

/// Has each task's family choose a configuration and write its kernels. Tasks with one problem get
/// one choice.
Schedule configure(Tasks tasks, const Target& target, Variant variant, const Tunings& tunings = {});

}  // namespace kiln::passes
