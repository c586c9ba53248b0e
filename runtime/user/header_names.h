// The headers that a text may include: every branch is taken, and no macro is expanded.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace kiln {

/// Views into the text.
struct HeaderNames {
  struct Spelled {
    /// With its quotes or angle brackets.
    std::string_view operand;

    std::string_view name() const { return operand.substr(1, operand.size() - 2); }
    bool is_quoted() const { return operand.starts_with('"'); }
  };

  /// Those of #include and __has_include, in order.
  std::vector<Spelled> spelled;
  /// Whether a macro gives one of them.
  bool has_computed = false;
  /// The words in macros and their arguments that look like a file's name.
  std::vector<std::string_view> in_macros;
  /// The macros that stand for one word, which may be a part of a path: each name with that word.
  std::vector<std::pair<std::string_view, std::string_view>> aliases;
};

/// It reads about a gigabyte a second, since NVIDIA's libraries are read for each new process.
HeaderNames header_names_in(std::string_view text);

/// Operands, with their quotes or angle brackets, and the names that they are to have instead.
using Respellings = std::map<std::string, std::string, std::less<>>;

/// Every line keeps its number.
std::string respelled(std::string_view text, const Respellings& respellings);

/// The words of a macro's text that look like a file's name.
void add_file_names(std::string_view text, std::vector<std::string_view>& names);

}  // namespace kiln
