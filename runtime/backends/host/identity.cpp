#include "runtime/backends/host/identity.h"

#include <unistd.h>

#include <algorithm>
#include <set>
#include <system_error>

#include "cache/bytes.h"
#include "cache/file.h"
#include "runtime/backends/library.h"
#include "runtime/core/error.h"
#include "runtime/core/process.h"
#include "runtime/core/text.h"

namespace kiln::host {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t longest_script = std::uint64_t{64} << 10;

/// Programs that are linked to under a compiler's name, and run the next of that name in PATH.
constexpr std::string_view launchers[] = {"ccache", "sccache", "distcc", "icecc"};

/// Each sends a compiler or a launcher to another program, or adds options.
constexpr const char* steering_variables[] = {
    "GCC_EXEC_PREFIX", "COMPILER_PATH", "CCC_OVERRIDE_OPTIONS", "CCACHE_COMPILER", "CCACHE_PATH"};

/// A script's words, with the environment's values for $NAME and ${NAME}.
std::vector<std::string> words_of(std::string_view script) {
  std::string text;
  for (std::size_t sign = 0; (sign = script.find('$')) != std::string_view::npos;) {
    text += script.substr(0, sign);
    script.remove_prefix(sign + 1);
    if (script.starts_with('{')) script.remove_prefix(1);
    const std::string name(script.begin(), std::ranges::find_if_not(script, is_word_letter));
    text += environment(name.c_str());
    script.remove_prefix(name.size());
    if (script.starts_with('}')) script.remove_prefix(1);
    if (!script.starts_with(":-") && !script.starts_with(":=")) continue;
    text += ' ';
    script.remove_prefix(2);
  }
  return split(text += script, " \t\r\n\"'`;,|&!<>()[]{}");
}

/// All that a run of some program may reach, as far as its files show.
class Chain {
 public:
  void add(const fs::path& program) {
    // A launcher acts by the name that it is called by, so only the folder's links are followed.
    if (!seen_.insert(fs::canonical(program.parent_path()) / program.filename()).second) return;
    parts_.insert(fingerprint(program));
    const bool is_script = cache::read_file(program, 2) == "#!";
    if (is_script) add_script(program);
    if (is_script ||
        std::ranges::count(launchers, fs::canonical(program).filename().native()) > 0) {
      for (const fs::path& namesake : find_programs(program.filename())) add(namesake);
    }
  }

  /// With the text of a file of options, as in @FILE and -specs=FILE.
  void add_option(const std::string& option) {
    parts_.insert(option);
    const fs::path file = option.substr(option.find_last_of("@=") + 1);
    std::error_code absent;
    if (file.is_absolute() && is_regular_file(file, absent)) parts_.insert(fingerprint(file));
  }

  std::string digest() const { return cache::digest_of(join(parts_, "\n")); }

 private:
  void add_script(const fs::path& script) {
    for (const std::string& word : words_of(cache::read_file(script, longest_script))) {
      if (word.starts_with('-') || word.starts_with('@')) {
        add_option(word);
        continue;
      }
      const std::string name = word.substr(word.rfind('=') + 1);
      // The second is for "$(dirname "$0")/g++".
      for (const std::string& guess : {name, script.parent_path().string() + "/" + name}) {
        if (const auto program = find_program(guess); program && is_readable(*program))
          add(*program);
      }
    }
  }

  static bool is_readable(const fs::path& file) { return ::access(file.c_str(), R_OK) == 0; }

  std::set<fs::path> seen_;
  std::set<std::string> parts_;
};

}  // namespace

std::string identity_of(const fs::path& compiler, const std::vector<std::string>& flags) {
  Chain chain;
  try {
    chain.add(compiler);
  } catch (const std::system_error& error) {
    fail(ErrorKind::unavailable, "cannot read {}", error.what());
  }
  for (const std::string& flag : flags) chain.add_option(flag);
  return fmt::format("c++ {} {} {}{}", fingerprint(compiler), chain.digest(), join(flags, " "),
                     describe_variables(steering_variables));
}

}  // namespace kiln::host
