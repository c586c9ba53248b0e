#pragma once

#include <filesystem>
#include <functional>

#include "runtime/core/parallel.h"
#include "runtime/jit/compile_worker.h"

namespace kiln {

/// Calls `job(index, worker)` for each index below `count`. With the `kiln` command's path or name,
/// each thread has a worker. After a job has thrown, no more are started.
void compile_in_parallel(std::size_t count, const Parallelism& parallelism,
                         const std::filesystem::path& command,
                         const std::function<void(std::size_t, CompileWorker*)>& job);

}  // namespace kiln
