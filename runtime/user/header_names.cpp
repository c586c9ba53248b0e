#include "runtime/user/header_names.h"

#include <functional>

#include "runtime/core/text.h"
#include "runtime/user/source_text.h"

namespace kiln {
namespace {

/// Also comments, and the ends of lines that go on.
void skip_space(std::string_view& text) {
  while (!text.empty()) {
    if (text.starts_with("/*")) {
      take_token(text);
    } else if (text.starts_with("\\\n") || text[0] == ' ' || text[0] == '\t') {
      take(text, text[0] == '\\' ? 2 : 1);
    } else {
      break;
    }
  }
}

std::string_view rest_of_directive(std::string_view text) {
  std::size_t end = text.find('\n');
  while (end != std::string_view::npos && end > 0 && text[end - 1] == '\\')
    end = text.find('\n', end + 1);
  return text.substr(0, end);
}

void add_operand(std::string_view& text, HeaderNames& names) {
  skip_space(text);
  const std::string_view line = rest_of_directive(text);
  if (!line.starts_with('"') && !line.starts_with('<')) {
    names.has_computed = true;
    return add_file_names(line, names.in_macros);
  }
  const std::size_t end = line.find(line[0] == '<' ? '>' : '"', 1);
  if (end != std::string_view::npos) names.spelled.push_back({take(text, end + 1)});
}

void add_macro(std::string_view line, HeaderNames& names) {
  add_file_names(line, names.in_macros);
  skip_space(line);
  const std::string_view name = take_while(line, is_word_letter);
  skip_space(line);
  const std::string_view word = take_while(line, is_path_letter);
  skip_space(line);
  if (!word.empty() && (line.empty() || line.starts_with("//")))
    names.aliases.emplace_back(name, word);
}

/// `text` follows the #. What is left of the directive stays in it.
void add_directive(std::string_view& text, HeaderNames& names) {
  skip_space(text);
  const std::string_view directive = take_while(text, is_word_letter);
  if (directive == "include") return add_operand(text, names);
  std::string_view line = rest_of_directive(text);
  if (directive == "define") add_macro(line, names);
  while (take_through(line, "__has_include"), !line.empty()) {
    skip_space(line);
    if (take(line, 1) == "(") add_operand(line, names);
  }
}

}  // namespace

void add_file_names(std::string_view text, std::vector<std::string_view>& names) {
  while (take_while(text, std::not_fn(is_path_letter)), !text.empty()) {
    const std::string_view word = take_while(text, is_path_letter);
    const bool is_number = word.find_first_not_of("+-./0123456789eEfF") == std::string_view::npos;
    if (word.size() > 2 && !is_number && word.find('.') != std::string_view::npos)
      names.push_back(word);
  }
}

HeaderNames header_names_in(std::string_view text) {
  HeaderNames names;
  const auto is_plain = [](char c) { return c != '#' && c != '/' && c != '"' && c != '\''; };
  for (;;) {
    const std::string_view before = take_while(text, is_plain);
    if (text.empty()) return names;
    if (text[0] == '#') {
      take(text, 1);
      add_directive(text, names);
      continue;
    }
    // A raw string's prefix, or the digits before a separator, start the token.
    const auto start = std::find_if_not(before.rbegin(), before.rend(), is_word_letter).base();
    const char* const mark = text.data();
    text = {start, text.end()};
    while (text.data() <= mark) take_token(text);
  }
}

std::string respelled(std::string_view text, const Respellings& respellings) {
  std::string result;
  const char* copied = text.data();
  for (const auto [operand] : header_names_in(text).spelled) {
    const auto name = respellings.find(operand);
    if (name == respellings.end()) continue;
    result.append(copied, operand.data()).append(fmt::format("<{}>", name->second));
    copied = operand.data() + operand.size();
  }
  return result.append(copied, text.data() + text.size());
}

}  // namespace kiln
