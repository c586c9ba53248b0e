#include "runtime/families/user_source.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cctype>
#include <set>
#include <vector>

namespace kiln {
namespace {

using Tokens = std::vector<std::string>;
using Names = std::set<std::string>;

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool is_in_word(char c) {
  const auto byte = static_cast<unsigned char>(c);
  return std::isalnum(byte) != 0 || c == '_' || c == '$' || byte >= 0x80;
}

/// With each line that ends in a backslash joined to the next.
std::string spliced(std::string_view source) {
  std::string text;
  for (std::size_t at = 0; at < source.size(); ++at) {
    const std::size_t next = source[at] == '\\' ? source.find_first_not_of(" \t", at + 1) : at;
    if (next > at && next < source.size() && source[next] == '\n') {
      at = next;
    } else {
      text += source[at];
    }
  }
  return text;
}

/// Of the comment, literal, word or other character that `text` starts with.
std::size_t token_length(std::string_view text) {
  const auto through = [&](std::string_view end, std::size_t from) {
    return std::min(text.find(end, from), text.size()) + end.size();
  };
  if (text.starts_with("//")) return through("\n", 2);
  if (text.starts_with("/*")) return through("*/", 2);
  if (text.starts_with("%:")) return 2;
  std::size_t at = 1;
  if (text[0] == '"' || text[0] == '\'') {
    while (at < text.size() && text[at] != text[0] && text[at] != '\n')
      at += text[at] == '\\' ? 2 : 1;
    return at + 1;
  }
  if (!is_in_word(text[0])) return 1;
  while (at < text.size() && (is_in_word(text[at]) || (text[at] == '\'' && is_digit(text[0]))))
    ++at;
  if (!text.substr(at - 1).starts_with("R\"")) return at;
  const std::string_view delimiter = text.substr(at + 1, text.find('(', at) - at - 1);
  return through(fmt::format("){}\"", delimiter), at);
}

/// Without comments and white space.
Tokens tokens_of(std::string_view source) {
  const std::string text = spliced(source);
  Tokens tokens;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view token = rest.substr(0, token_length(rest));
    rest.remove_prefix(token.size());
    const bool is_comment = token.starts_with("//") || token.starts_with("/*");
    if (!is_comment && std::isspace(static_cast<unsigned char>(token[0])) == 0)
      tokens.emplace_back(token == "%:" ? "#" : token);
  }
  return tokens;
}

bool is_name(const std::string& token) {
  return !is_digit(token[0]) && std::ranges::all_of(token, is_in_word);
}

/// Those that any #define or #undef names, whether or not it is reached.
Names macros_of(const Tokens& tokens) {
  Names macros;
  for (std::size_t i = 2; i < tokens.size(); ++i) {
    if (tokens[i - 2] == "#" && (tokens[i - 1] == "define" || tokens[i - 1] == "undef") &&
        is_name(tokens[i]))
      macros.insert(tokens[i]);
  }
  return macros;
}

/// Those that it declares extern "C" and also defines. One that it only declares is a library's.
Names c_functions_of(const Tokens& tokens) {
  constexpr std::string_view c_linkage = "\"C\"";
  Names declared;
  Names defined;
  std::vector<std::string> before_open_brackets;
  bool in_c_declaration = false;
  for (std::size_t i = 1; i + 1 < tokens.size(); ++i) {
    const std::string& token = tokens[i];
    const bool in_c_block =
        !before_open_brackets.empty() && before_open_brackets.back() == c_linkage;
    if (token == "(" && (in_c_declaration || in_c_block)) declared.insert(tokens[i - 1]);
    if (token == c_linkage || token == ";" || token == "{")
      in_c_declaration = tokens[i - 1] == "extern";
    if (token == "(" || token == "{") before_open_brackets.push_back(tokens[i - 1]);
    if ((token != ")" && token != "}") || before_open_brackets.empty()) continue;
    if (token == ")" && tokens[i + 1] == "{") defined.insert(before_open_brackets.back());
    before_open_brackets.pop_back();
  }
  std::erase_if(defined, [&](const std::string& name) {
    return !declared.contains(name) || !is_name(name) || name.starts_with("__");
  });
  return defined;
}

}  // namespace

std::string as_plain_text(std::string_view source) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (source.starts_with(byte_order_mark)) source.remove_prefix(byte_order_mark.size());
  std::string text;
  for (std::size_t at = 0; at < source.size(); ++at) {
    if (!source.substr(at).starts_with("\r\n")) text += source[at] == '\r' ? '\n' : source[at];
  }
  return text;
}

bool is_private_to(const std::string& source, const std::string& name) {
  const Tokens tokens = tokens_of(source);
  return macros_of(tokens).contains(name) || c_functions_of(tokens).contains(name);
}

std::string enclosed(const std::string& source, const std::string& scope) {
  const Tokens tokens = tokens_of(source);
  std::string before;
  std::string after;
  // NVRTC has no push_macro, so that is only for a macro that was there before the source.
  for (const std::string& name : macros_of(tokens)) {
    before += fmt::format(
        "#ifdef {0}\n#define KILN_SAVED_{0}\n#pragma push_macro(\"{0}\")\n#endif\n", name);
    after += fmt::format(
        "#ifdef KILN_SAVED_{0}\n#pragma pop_macro(\"{0}\")\n#else\n#undef {0}\n#endif\n", name);
  }
  for (const std::string& name : c_functions_of(tokens)) {
    before += fmt::format("#define {0} kiln_{1}_{0}\n", name, scope);
    after += fmt::format("#undef {}\n", name);
  }
  return fmt::format(
      "namespace {0} {{\n"
      "#include <kiln/platform/begin_user_source.h>\n"
      "{1}#include \"{0}.h\"\n{2}"
      "#include <kiln/platform/end_user_source.h>\n"
      "}}\n",
      scope, before, after);
}

}  // namespace kiln
