#include "runtime/user/source_text.h"

#include "runtime/core/text.h"

namespace kiln {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool is_in_identifier(char c) {
  return is_word_letter(c) || c == '$' || static_cast<unsigned char>(c) >= 0x80;
}

/// A string or a character. One that is left open, as in "#error don't", ends with its line.
void skip_literal(std::string_view& text) {
  std::size_t end = 1;
  while (end < text.size() && text[end] != text[0] && text[end] != '\n')
    end += text[end] == '\\' ? 2 : 1;
  take(text, end < text.size() && text[end] == text[0] ? end + 1 : end);
}

void skip_raw_literal(std::string_view& text) {
  constexpr std::size_t longest_delimiter = 16;
  const std::size_t length = text.substr(1, longest_delimiter + 1).find('(');
  if (length == std::string_view::npos) return skip_literal(text);
  take_through(text, fmt::format("){}\"", text.substr(1, length)));
}

}  // namespace

std::string as_plain_text(std::string_view source) {
  std::string text;
  for (source = without_byte_order_mark(source); !source.empty();) {
    text += take(source, source.find('\r'));
    if (!take(source, 1).empty() && !source.starts_with('\n')) text += '\n';
  }
  return text;
}

std::string with_lines_joined(std::string_view source) {
  const std::string text = as_plain_text(source);
  std::string joined;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view line = take_through(rest, "\n");
    const std::size_t last = line.find_last_not_of(" \t\f\v\n");
    joined += last != std::string_view::npos && line[last] == '\\' ? line.substr(0, last) : line;
  }
  return joined;
}

std::string_view take_token(std::string_view& text) {
  constexpr std::string_view raw_prefixes[] = {"R", "LR", "uR", "UR", "u8R"};
  const std::string_view whole = text;
  if (text.starts_with("//")) {
    take(text, text.find('\n'));
  } else if (text.starts_with("/*")) {
    take(text, 2);
    take_through(text, "*/");
  } else if (text[0] == '"' || text[0] == '\'') {
    skip_literal(text);
  } else if (is_digit(text[0])) {
    take_while(text, [](char c) { return is_word_letter(c) || c == '\''; });
  } else if (const std::string_view word = take_while(text, is_in_identifier); word.empty()) {
    take(text, text.starts_with("%:") ? 2 : 1);
  } else if (text.starts_with('"') && std::ranges::count(raw_prefixes, word) > 0) {
    skip_raw_literal(text);
  }
  return whole.substr(0, whole.size() - text.size());
}

bool is_identifier(std::string_view token) {
  return !is_digit(token[0]) && std::ranges::all_of(token, is_in_identifier);
}

bool is_path_letter(char c) {
  return is_word_letter(c) || c == '/' || c == '.' || c == '+' || c == '-' || c == '~';
}

}  // namespace kiln
