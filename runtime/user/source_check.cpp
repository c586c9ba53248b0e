#include "runtime/user/source_check.h"

#include <algorithm>
#include <cctype>
#include <set>

#include "runtime/core/error.h"
#include "runtime/core/text.h"
#include "runtime/user/includes.h"

namespace kiln {
namespace {

bool is_made_of(std::string_view text, std::string_view punctuation) {
  return !text.empty() && std::ranges::all_of(text, [&](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
           punctuation.find(c) != std::string_view::npos;
  });
}

/// `name` is a header's, or empty for the source itself.
void check_text(const std::string& name, const std::string& text, IncludeCheck& includes) {
  if (text.find('\0') != std::string::npos)
    reject("{} has a NUL byte; is it saved as UTF-16?", name.empty() ? "the source" : name);
  includes.add_text(name, text);
}

}  // namespace

bool is_kernel_name(std::string_view name) {
  return is_made_of(name, "_:<>, *-") && name.find_first_of(":<>, *-") != 0;
}

void check_function(const std::string& name, const std::string& definition) {
  if (!is_made_of(name, "_") || std::isdigit(static_cast<unsigned char>(name[0])) != 0)
    reject("{} is not a function's name", quote(name));
  if (definition.empty()) reject("the source is empty");
  IncludeCheck includes;
  check_text({}, definition, includes);
  includes.finish();
}

std::vector<std::string> with_values_joined(const std::vector<std::string>& options) {
  const std::vector<std::string> take_values = split(
      "-D -U --define-macro --undefine-macro -std --std -maxrregcount --maxrregcount -arch "
      "--gpu-architecture -Xptxas --ptxas-options",
      " ");
  std::vector<std::string> joined;
  for (const std::string& option : options) {
    if (joined.empty() || std::ranges::count(take_values, joined.back()) == 0) {
      joined.push_back(option);
    } else {
      joined.back() += (joined.back().size() == 2 ? "" : "=") + option;
    }
  }
  return joined;
}

void check_source(const Source& source) {
  if (source.kernels.empty()) reject("the source names no kernels; list them in Source::kernels");
  std::set<std::string_view> kernels;
  for (const std::string& kernel : source.kernels) {
    if (!is_kernel_name(kernel))
      reject("{} is not a kernel's name, such as saxpy or blas::saxpy<float, 4>", quote(kernel));
    if (!kernels.insert(kernel).second) reject("the kernel {} is named twice", quote(kernel));
  }
  IncludeCheck includes;
  check_text({}, source.source, includes);
  for (const auto& [name, text] : source.headers) {
    if (!is_made_of(name, "_-+./") || leaves_tree(name) || name.starts_with("kiln/")) {
      reject("{} cannot name a header; use a plain relative name outside kiln/", quote(name));
    }
    check_text(name, text, includes);
  }
  for (const std::string& option : with_values_joined(source.options)) {
    const auto begins_with = [&](std::string_view prefix) { return option.starts_with(prefix); };
    if (!option.starts_with('-') ||
        std::ranges::any_of(
            split("-I -i -o -B -M -fplugin -specs --specs -wrapper --include --pre-include", " "),
            begins_with)) {
      reject(
          "the option {} is refused: each starts with '-', and none may name a file or folder. "
          "Pass folders in include_dirs, or headers in Source::headers",
          quote(option));
    }
    includes.add_option(option);
  }
  includes.finish();
}

}  // namespace kiln
