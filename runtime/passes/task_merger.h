// What the passes have in common that merge a task into the one that reads its result.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "runtime/passes/configure.h"

namespace kiln::passes {

class TaskMerger {
 public:
  /// Gives the one problem that stands for both, if there is one and it pays.
  using Merge = std::function<std::optional<Problem>(const Problem& writer)>;

  TaskMerger(Tasks tasks, const Tunings& tunings);

  std::size_t size() const { return result_.tasks.size(); }
  const Problem& problem(std::size_t task) const { return result_.tasks[task].problem; }

  /// Tries the task that writes a temporary for this one read, if that could as well run with its
  /// reader. Two that were tuned apart stay so.
  bool merge_writer(const View& read, std::size_t reader, const Merge& merge);

  Tasks finish() &&;

 private:
  struct Buffer {
    std::size_t reads = 0;
    /// Rising.
    std::vector<std::size_t> writers;
  };

  bool can_wait(std::size_t writer, std::size_t reader);

  Tasks result_;
  const Tunings& tunings_;
  std::vector<Buffer> buffers_;
  std::vector<bool> is_gone_;
};

}  // namespace kiln::passes
