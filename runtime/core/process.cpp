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

namespace {

std::vector<char*> as_c_array(const std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (const std::string& text : texts) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> environment_with(const Variables& changes) {
  std::vector<std::string> entries;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    if (!changes.contains(std::string(*entry, std::strcspn(*entry, "="))))
      entries.emplace_back(*entry);
  }
  for (const auto& [name, value] : changes) {
    if (!value.empty()) entries.push_back(fmt::format("{}={}", name, value));
  }
  return entries;
}

}  // namespace

std::string program_path() {
  const std::string path = environment("PATH");
  return path.empty() ? "/usr/bin:/bin" : path;
}

std::vector<fs::path> find_programs(const std::string& name) {
  const bool is_path = name.find('/') != std::string::npos;
  std::vector<fs::path> programs;
  for (const std::string& folder : split(is_path ? "." : program_path(), ":")) {
    const fs::path candidate = fs::path(folder) / name;
    if (::access(candidate.c_str(), X_OK) == 0 && fs::is_regular_file(candidate))
      programs.push_back(fs::absolute(candidate));
  }
  return programs;
}

std::optional<fs::path> find_program(const std::string& name) {
  const std::vector<fs::path> programs = find_programs(name);
  return programs.empty() ? std::nullopt : std::optional(programs.front());
}

Process::Process(const std::vector<std::string>& command, Streams streams, const fs::path& folder,
                 const Variables& changes) {
  const std::vector<char*> arguments = as_c_array(command);
  const std::vector<std::string> variables = environment_with(changes);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  int standard = STDIN_FILENO;
  for (const int ours : {streams.input, streams.output, streams.error}) {
    if (ours >= 0) posix_spawn_file_actions_adddup2(&actions, ours, standard);
    ++standard;
  }
  if (!folder.empty()) posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  const int status = posix_spawn(&pid_, arguments[0], &actions, nullptr, arguments.data(),
                                 as_c_array(variables).data());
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
