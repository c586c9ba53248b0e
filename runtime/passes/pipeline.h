// The passes, in order. Each is a pure function, so every machine makes the same plan.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "runtime/passes/assign_memory.h"
#include "runtime/passes/configure.h"

namespace kiln::passes {

/// The first is no pass: it stands for the program as the operators left it.
constexpr std::array<std::string_view, 14> pass_names = {
    "lower",         "narrow",    "simplify",       "fuse-attention", "partition",
    "round",         "lay-out",   "fuse-prologues", "pair-products",  "fuse-norms",
    "join-scatters", "configure", "order",          "assign-memory"};

/// Looks at what each pass has made.
struct Inspection {
  /// By default, whether KILN_VERIFY is 1.
  bool verifies = verifies_by_default();
  /// The pass whose result is wanted as `text`, if any.
  std::string_view after{};
  std::string text{};

  static bool verifies_by_default();
};

/// The passes that all variants share: those that no tuning bears on, and then the others.
Tasks plan_tasks(const ir::Program& lowered, const Target& target, Inspection& inspection);
Tasks merge_tasks(const ir::Signature& signature, Tasks tasks, const Target& target,
                  const Tunings& tunings, Inspection& inspection);

/// The rest.
Executable plan_kernels(const ir::Signature& signature, Tasks tasks, const Target& target,
                        Variant variant, const Tunings& tunings, Inspection& inspection);

}  // namespace kiln::passes
