#include "runtime/jit/source_check.h"

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "runtime/core/error.h"
#include "runtime/core/text.h"

namespace kiln {
namespace {

bool is_made_of(std::string_view text, std::string_view punctuation) {
  return !text.empty() && std::ranges::all_of(text, [&](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
           punctuation.find(c) != std::string_view::npos;
  });
}

bool leaves_its_folder(const std::filesystem::path& name) {
  return name.is_absolute() || name.lexically_normal().string().starts_with("..");
}

/// `name` is the including file's, which a relative include starts from.
void check_text(const std::filesystem::path& name, const std::string& text) {
  const std::string place = name.empty() ? "the source" : name.string();
  if (text.find('\0') != std::string::npos)
    reject("{} has a NUL byte; is it saved as UTF-16?", place);
  for (const std::string& line : split(text, "\n")) {
    const std::size_t first = line.find_first_not_of(" \t");
    if (first == std::string::npos || line[first] != '#') continue;
    const std::vector<std::string> words = split(line, "# \t<>\"\r");
    if (words.size() >= 2 && words[0] == "include" &&
        leaves_its_folder(name.parent_path() / words[1])) {
      reject("{} includes the file {}; pass its text in Source::headers", place, quote(words[1]));
    }
  }
}

}  // namespace

void check_function(const std::string& name, const std::string& definition) {
  if (!is_made_of(name, "_") || std::isdigit(static_cast<unsigned char>(name[0])) != 0)
    reject("{} is not a function's name", quote(name));
  if (definition.empty()) reject("the source is empty");
  check_text({}, definition);
}

void check_source(const Source& source) {
  if (source.kernels.empty()) reject("the source names no kernels; list them in Source::kernels");
  for (const std::string& kernel : source.kernels) {
    if (!is_made_of(kernel, "_:<>, *-") || kernel.find_first_of(":<>, *-") == 0) {
      reject("{} is not a kernel's name, such as saxpy or blas::saxpy<float, 4>", quote(kernel));
    }
    if (std::ranges::count(source.kernels, kernel) > 1)
      reject("the kernel {} is named twice", quote(kernel));
  }
  check_text({}, source.source);
  for (const auto& [name, text] : source.headers) {
    if (!is_made_of(name, "_-+./") || leaves_its_folder(name) || name.starts_with("kiln/")) {
      reject("{} cannot name a header; use a plain relative name outside kiln/", quote(name));
    }
    check_text(name, text);
  }
  for (const std::string& option : source.options) {
    const auto begins_with = [&](std::string_view prefix) { return option.starts_with(prefix); };
    if (!option.starts_with('-') ||
        std::ranges::any_of(
            split("-I -i -o -B -fplugin -specs --specs -wrapper --include --pre-include", " "),
            begins_with)) {
      reject(
          "the option {} is refused: each starts with '-', and none may name a file or folder. "
          "Pass "
          "headers in Source::headers",
          quote(option));
    }
  }
}

}  // namespace kiln
