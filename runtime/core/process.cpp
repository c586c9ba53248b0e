#include "runtime/core/process.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "runtime/core/error.h"
#include "runtime/core/text.h"

namespace kiln {

namespace fs = std::filesystem;

std::optional<fs::path> find_program(const std::string& name) {
  const bool is_path = name.find('/') != std::string::npos;
  const std::string path = environment("PATH");
  for (const std::string& folder : split(is_path        ? "."
                                         : path.empty() ? "/usr/bin:/bin"
                                                        : path,
                                         ":")) {
    const fs::path candidate = fs::absolute(fs::path(folder) / name);
    if (::access(candidate.c_str(), X_OK) == 0 && fs::is_regular_file(candidate)) return candidate;
  }
  return std::nullopt;
}

Process::Process(const std::vector<std::string>& command, Streams streams, const fs::path& folder) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  int standard = STDIN_FILENO;
  for (const int ours : {streams.input, streams.output, streams.error}) {
    if (ours >= 0) posix_spawn_file_actions_adddup2(&actions, ours, standard);
    ++standard;
  }
  if (!folder.empty()) posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  const int status = posix_spawn(&pid_, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (status != 0)
    fail(ErrorKind::unavailable, "cannot run {}: {}", command[0], std::strerror(status));
}

std::optional<std::string> Process::wait() {
  if (pid_ == 0) return std::nullopt;
  // In a program that ignores SIGCHLD the status is lost, and stays 0 here.
  int status = 0;
  TEMP_FAILURE_RETRY(::waitpid(pid_, &status, 0));
  pid_ = 0;
  if (WIFSIGNALED(status))
    return fmt::format("was ended by signal {} ({})", WTERMSIG(status),
                       ::strsignal(WTERMSIG(status)));
  if (WEXITSTATUS(status) != 0) return fmt::format("exited with status {}", WEXITSTATUS(status));
  return std::nullopt;
}

}  // namespace kiln
