#include "runtime/user/includes.h"

#include <algorithm>
#include <cstdint>

#include "runtime/core/error.h"
#include "runtime/core/text.h"
#include "runtime/user/source_text.h"

namespace kiln {
namespace {

constexpr std::string_view blanks = " \t\f\v";

void skip_blanks(std::string_view& text) { take(text, text.find_first_not_of(blanks)); }

/// A comment becomes a space, and a raw string takes one line. What remains has its directives at
/// the starts of lines.
std::string without_comments(std::string_view text) {
  std::string code;
  while (!text.empty()) {
    const std::string_view token = take_token(text);
    if (is_comment(token)) {
      code += ' ';
    } else {
      std::ranges::replace_copy(token, std::back_inserter(code), '\n', token == "\n" ? '\n' : ' ');
    }
  }
  return code;
}

/// How many levels above its start a path goes.
std::size_t climb_of(std::string_view path) {
  if (path.starts_with('/')) return SIZE_MAX;
  std::size_t above = 0;
  for (std::size_t below = 0; !path.empty(); take(path, 1)) {
    const std::string_view step = take(path, path.find('/'));
    if (step == "..") {
      below > 0 ? --below : ++above;
    } else if (!step.empty() && step != ".") {
      ++below;
    }
  }
  return above;
}

/// The words that could be paths. A slash that follows an operand is a division.
template <class Visit>
void for_each_path(std::string_view text, Visit visit) {
  for (bool after_operand = false; skip_blanks(text), !text.empty();) {
    const std::string_view word = take_while(text, is_path_letter);
    if (word.size() > 1 && !(after_operand && word.starts_with('/'))) visit(word);
    after_operand = !word.empty() || take(text, 1).find_first_of(")]>'") == 0;
  }
}

}  // namespace

bool leaves_tree(std::string_view path, std::size_t depth) { return climb_of(path) > depth; }

void IncludeCheck::add_text(const std::string& name, std::string_view text) {
  place_ = name.empty() ? "the source" : quote(name);
  depth_ = std::ranges::count(name, '/');
  const std::string code = without_comments(with_lines_joined(text));
  for (const std::string_view assembler : {".incbin \\\"", ".incbin \"", ".include \\\""}) {
    if (code.find(assembler) != std::string::npos)
      reject("{} has the assembler read a file, which the cache key would not cover", place_);
  }
  for (std::string_view rest = code; !rest.empty();) {
    std::string_view line = take_through(rest, "\n");
    skip_blanks(line);
    if (line.starts_with('#')) add_directive(line.substr(1));
    if (line.starts_with("%:")) add_directive(line.substr(2));
  }
}

void IncludeCheck::add_directive(std::string_view directive) {
  skip_blanks(directive);
  const std::string_view name = take_while(directive, is_word_letter);
  skip_blanks(directive);
  if (name == "include" || name == "include_next" || name == "import" || name == "embed")
    return add_operand(directive);
  if (name == "define") {
    take_while(directive, is_word_letter);
    if (directive.starts_with('(')) take_through(directive, ")");
  }
  if (name == "define" || name == "line") add_macro_text(directive);

  // Whether a file exists is as much an input as what it holds.
  while (take_through(directive, "__has_"), !directive.empty()) {
    const std::string_view question = take_while(directive, is_word_letter);
    skip_blanks(directive);
    if ((question.starts_with("include") || question == "embed") && take(directive, 1) == "(")
      add_operand(take(directive, directive.find("__has_")));
  }
}

void IncludeCheck::add_operand(std::string_view operand) {
  skip_blanks(operand);
  if (!operand.starts_with('"') && !operand.starts_with('<')) {
    computed_depth_ = std::min(depth_, computed_depth_.value_or(depth_));
    return add_macro_text(operand);
  }
  const char end = take(operand, 1) == "<" ? '>' : '"';
  const std::string_view file = operand.substr(0, operand.find(end));
  if (leaves_tree(file, depth_))
    reject(
        "{} includes the file {}; pass its text in Source::headers, or give the source as a file",
        place_, quote(file));
}

void IncludeCheck::add_macro_text(std::string_view text) {
  for_each_path(text, [&](std::string_view path) {
    if (const std::size_t climb = climb_of(path); climb > highest_climb_) {
      highest_climb_ = climb;
      highest_path_ = path;
    }
  });
}

void IncludeCheck::add_option(std::string_view option) {
  if (option.starts_with("-D") || option.starts_with("--define-macro"))
    return add_macro_text(option);
  if (option.find("-prefix-map=") != std::string_view::npos) return;  // It only renames.
  for_each_path(option, [&](std::string_view path) {
    if (leaves_tree(path)) reject("the option {} is refused: it names a file", quote(option));
  });
}

void IncludeCheck::finish() const {
  if (computed_depth_ && highest_climb_ > *computed_depth_) {
    reject("a macro names a header, and may name the file {}; pass its text in Source::headers",
           quote(highest_path_));
  }
}

}  // namespace kiln
