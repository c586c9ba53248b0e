// A user's C++ source, cut up as the preprocessor would before it expands anything.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

namespace kiln {

/// Removes the first `count` characters, or all if there are fewer, and returns them.
inline std::string_view take(std::string_view& text, std::size_t count) {
  const std::string_view head = text.substr(0, count);
  text.remove_prefix(head.size());
  return head;
}

template <class Predicate>
std::string_view take_while(std::string_view& text, Predicate holds) {
  return take(text, std::ranges::find_if_not(text, holds) - text.begin());
}

/// With the character or text that ends it.
inline std::string_view take_through(std::string_view& text, std::string_view end) {
  return take(text, std::min(text.find(end), text.size()) + end.size());
}

/// With no byte-order mark, and with lines that end in a line feed.
std::string as_plain_text(std::string_view source);

/// Plain text in which each line that ends in a backslash is joined to the next.
std::string with_lines_joined(std::string_view source);

/// From text whose lines are joined: a comment, a literal, a word, or one other character.
std::string_view take_token(std::string_view& text);

inline bool is_comment(std::string_view token) {
  return token.starts_with("//") || token.starts_with("/*");
}

bool is_identifier(std::string_view token);

bool is_path_letter(char c);

}  // namespace kiln
