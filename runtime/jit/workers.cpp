#include "runtime/jit/workers.h"

#include "runtime/core/error.h"
#include "runtime/core/text.h"

namespace kiln {

void compile_in_parallel(std::size_t count, const Parallelism& parallelism,
                         const std::filesystem::path& command,
                         const std::function<void(std::size_t, CompileWorker*)>& job) {
  std::optional<std::filesystem::path> program;
  if (!command.empty() && !(program = find_program(command)))
    reject("the command {} was not found", quote(command.string()));
  work_through("kernels", count, parallelism, [&](Backlog& backlog) {
    CompileWorker worker(program.value_or(""));
    backlog.drain([&](std::size_t index) { job(index, program ? &worker : nullptr); });
  });
}

}  // namespace kiln
