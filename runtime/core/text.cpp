#include "runtime/core/text.h"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <numeric>

#include "runtime/core/error.h"

namespace kiln {
namespace {

constexpr std::size_t longest_quote = 80;

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 0; j < b.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == b[j] ? 0 : 1);
      diagonal = std::exchange(row[j + 1], std::min({replaced, row[j] + 1, row[j + 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::vector<std::string> split(std::string_view text, std::string_view separators) {
  std::vector<std::string> pieces;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find_first_of(separators), text.size());
    if (end > 0) pieces.emplace_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return pieces;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lower;
}

bool is_word_letter(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
         (letter >= '0' && letter <= '9') || letter == '_';
}

std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view mark = "\xEF\xBB\xBF";
  return text.substr(text.starts_with(mark) ? mark.size() : 0);
}

std::string quote(std::string_view text) {
  return fmt::format("'{}{}'", text.substr(0, longest_quote),
                     text.size() > longest_quote ? "..." : "");
}

void reject_unknown(std::string_view what, std::string_view name,
                    const std::vector<std::string_view>& valid) {
  if (valid.empty()) reject("unknown {} {}; there are none", what, quote(name));
  const std::string wanted = lower_case(name.substr(0, longest_quote));
  // An abbreviation is nearer than its length says: "sub" means "subtract", not "sum".
  const auto distance = [&](std::string_view candidate) {
    const std::size_t edits = edit_distance(wanted, candidate.substr(0, longest_quote));
    return wanted.size() >= 3 && candidate.starts_with(wanted) ? edits : edits * longest_quote;
  };
  reject("unknown {} {}; did you mean {}?", what, quote(name),
         quote(std::ranges::min(valid, {}, distance)));
}

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string describe_variables(std::span<const char* const> names) {
  std::string text;
  for (const char* name : names) {
    if (const std::string value = environment(name); !value.empty())
      text += fmt::format(" {}={}", name, value);
  }
  return text;
}

}  // namespace kiln
