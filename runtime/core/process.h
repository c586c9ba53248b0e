// Running other programs: never through a shell, and never by a bare fork.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace kiln {

/// Environment variables by name. An empty value stands for an unset one.
using Variables = std::map<std::string, std::string>;

/// PATH, or the usual folders if it has no value.
std::string program_path();

/// A name with a slash is a path; any other is looked up in PATH.
std::optional<std::filesystem::path> find_program(const std::string& name);
std::vector<std::filesystem::path> find_programs(const std::string& name);

class Process {
 public:
  /// Where the child's standard streams go, as our descriptors. -1 leaves one as ours.
  struct Streams {
    int input = -1;
    int output = -1;
    int error = -1;
  };

  /// `command[0]` is the program's path. An empty `folder` is the current one. The child has our
  /// environment, but for `changes`.
  Process(const std::vector<std::string>& command, Streams streams,
          const std::filesystem::path& folder = {}, const Variables& changes = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process() { wait(); }

  /// Waits for the end. Returns how it went wrong, as in "exited with status 1", or nothing.
  std::optional<std::string> wait();

 private:
  pid_t pid_ = 0;
};

}  // namespace kiln
