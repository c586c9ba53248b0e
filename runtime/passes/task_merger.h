// What the passes have in common that merge a task into a later one.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "runtime/passes/configure.h"

namespace kiln::passes {

/// Adds another expression's terms and numbers, with its loads counted from `first_input`. Gives
/// the place of its first term.
std::size_t append_terms(Expression& expression, const Expression& more, std::size_t first_input);

class TaskMerger {
 public:
  /// Gives the one problem that stands for both, if there is one.
  using Merge = std::function<std::optional<Problem>(const Problem& writer)>;
  /// Whether that is quicker than the two. Equal layers share one answer, since costing is slow.
  using Pays =
      std::function<bool(const Problem& writer, const Problem& reader, const Problem& both)>;

  TaskMerger(Tasks tasks, const Tunings& tunings, Pays pays);

  std::size_t size() const { return result_.tasks.size(); }
  const Problem& problem(std::size_t task) const { return result_.tasks[task].problem; }

  /// Tries the task that writes a temporary for this one read, if that could as well run with its
  /// reader. Two that were tuned apart stay so.
  bool merge_writer(const View& read, std::size_t reader, const Merge& merge);

  using MergeBoth = std::function<std::optional<Problem>(const Problem&, const Problem&)>;
  /// Tries two tasks that read one buffer, if the first could as well run with the second.
  bool merge_readers(std::size_t first, std::size_t second, const MergeBoth& merge);

  Tasks finish() &&;

 private:
  struct Buffer {
    std::size_t reads = 0;
    /// Rising.
    std::vector<std::size_t> writers;
  };

  bool can_wait(std::size_t writer, std::size_t reader);
  bool should_merge(Problem& writer, Problem& reader, Problem& both);
  bool are_independent_readers(std::size_t first, std::size_t second);
  /// Puts `both` in the second's place, if they should merge.
  bool replace(std::size_t first, std::size_t second, Problem both);

  Tasks result_;
  const Tunings& tunings_;
  Pays pays_;
  /// By the three problems.
  std::unordered_map<std::string, bool> verdicts_;
  std::vector<Buffer> buffers_;
  std::vector<bool> is_gone_;
};

}  // namespace kiln::passes
