#include "runtime/backends/workshop.h"

#include <fcntl.h>

#include <cstdlib>
#include <system_error>
#include <utility>

#include "runtime/core/error.h"
#include "runtime/core/text.h"

namespace kiln {
namespace {

namespace fs = std::filesystem;

constexpr const char* temporary_variables[] = {"TMPDIR", "TMP", "TEMP", "TEMPDIR"};
constexpr const char* listing_name = "files-read";

/// As fs::temp_directory_path, except that an empty variable counts as unset.
fs::path temporary_folder() {
  for (const char* variable : temporary_variables) {
    if (const std::string folder = environment(variable); !folder.empty()) return folder;
  }
  return "/tmp";
}

/// The prerequisites of the first rule in a Makefile, with its escapes undone.
std::vector<fs::path> prerequisites(std::string_view rule) {
  std::vector<fs::path> files;
  std::string name;
  for (std::size_t i = rule.find(':') + 1; i < rule.size() && rule[i] != '\n'; ++i) {
    const std::string_view pair = rule.substr(i, 2);
    if (pair == "\\ " || pair == "\\#" || pair == "$$") {
      name += rule[++i];
    } else if (pair == "\\\n" || rule[i] == ' ') {
      if (!name.empty()) files.emplace_back(std::exchange(name, ""));
      if (rule[i] != ' ') ++i;
    } else {
      name += rule[i];
    }
  }
  if (!name.empty()) files.emplace_back(name);
  return files;
}

/// Clang lists a sanitizer's own exemptions, which are part of the compiler.
bool is_sanitizers_list(const fs::path& file) {
  return file.parent_path().filename() == "share" && file.native().ends_with("list.txt");
}

}  // namespace

Workshop::Workshop() {
  std::string pattern = fs::absolute(temporary_folder() / "kiln-XXXXXX").string();
  if (::mkdtemp(pattern.data()) == nullptr)
    throw std::system_error(errno, std::generic_category(), pattern);
  path_ = pattern;
}

Workshop::~Workshop() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

cache::File Workshop::create(const fs::path& name) const {
  fs::create_directories((path_ / name).parent_path());
  return {path_ / name, O_WRONLY | O_CREAT | O_TRUNC};
}

std::vector<std::string> Workshop::listing_options() const {
  return {"-MD", "-MT", "kernel", "-MF", create(listing_name).path().string()};
}

std::vector<fs::path> Workshop::files_read() const {
  return prerequisites(cache::read_file(path_ / listing_name));
}

void require_inside(const fs::path& folder, const std::vector<fs::path>& files) {
  const fs::path root = fs::weakly_canonical(folder);
  for (const fs::path& file : files) {
    const fs::path whole = fs::weakly_canonical(root / file);
    if (*whole.lexically_relative(root).begin() != ".." || is_sanitizers_list(whole)) continue;
    reject(
        "the compiler read {}, which the cache key does not cover; pass its text in "
        "Source::headers, or take it out of the compiler's flags, wrapper and CPATH",
        whole.string());
  }
}

void settle_temporary_folder() {
  for (const char* variable : temporary_variables) {
    // Replacing a value, unlike adding or removing one, moves nothing that other threads may read.
    if (const char* value = std::getenv(variable); value != nullptr && *value == '\0')
      ::setenv(variable, temporary_folder().c_str(), 1);
  }
}

}  // namespace kiln
