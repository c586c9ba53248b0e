// What the configure pass makes of tasks: kernels to launch, in steps.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "runtime/families/kernel.h"

namespace kiln::passes {

struct Dispatch : KernelCall {
  /// Of the schedule's sources.
  std::size_t source = 0;
  /// The caller's operators that it serves, rising.
  std::vector<std::size_t> operators{};
  /// For a copy from an input to an output, their buffers. It is not launched if those are one.
  std::optional<std::pair<std::size_t, std::size_t>> copies{};
};

/// A task's kernel, with any helpers before and after it. The numbers here are those of buffers.
struct Step {
  std::vector<Dispatch> dispatches;
  /// Each buffer is listed once. The step's own scratch is among the writes.
  std::vector<std::size_t> reads;
  std::vector<std::size_t> writes;
  /// The (read, write) pairs that may be the very same memory.
  std::vector<std::pair<std::size_t, std::size_t>> in_place{};
  /// The reads that are a product's operands.
  std::vector<std::size_t> gemm_operands{};
  /// The buffers whose earlier readers must stay before it, since their contents may not outlast
  /// it.
  std::vector<std::size_t> overwrites{};
};

/// The kernels of a schedule, whichever order they come in.
struct KernelSet {
  /// Each is different, so equal layers share theirs.
  std::vector<Source> sources;
  /// Under the names that a request's tuning gives them.
  std::vector<Tunable> tunables;
  /// What the tunings have set, for each problem that has a tunable parameter, by its text.
  std::map<std::string, Tuning> tunings;
  /// The given settings that no kernel took.
  Tuning unused;
};

struct Schedule {
  KernelSet kernels;
  /// Each follows those that write what it reads.
  std::vector<Step> steps;
  /// The number of the first temporary, and the bytes of each.
  std::size_t first_temporary = 0;
  Dims temporaries;
};

}  // namespace kiln::passes
