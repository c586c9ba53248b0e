// Compiling in other processes. Threads do not scale in either vendor's compiler, and a process
// that crashes takes only its own kernel with it.
#pragma once

#include <filesystem>
#include <optional>

#include "runtime/backends/compiler.h"
#include "runtime/core/process.h"

namespace kiln {

/// One `kiln compile-worker`, started when it is first needed and again after a crash. For one
/// thread.
class CompileWorker {
 public:
  explicit CompileWorker(std::filesystem::path command) : command_(std::move(command)) {}
  CompileWorker(const CompileWorker&) = delete;
  CompileWorker& operator=(const CompileWorker&) = delete;
  ~CompileWorker() { stop(); }

  /// What `compiler` would give. The worker refuses if its own compiler or templates differ.
  Binary compile(const Compiler& compiler, const Source& source, const Target& target);

 private:
  void start();
  /// How the process ended, if badly.
  std::optional<std::string> stop();

  std::filesystem::path command_;
  int socket_ = -1;
  std::optional<Process> process_;
};

}  // namespace kiln
