#include "runtime/request/inspect.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "runtime/core/error.h"
#include "runtime/core/limits.h"
#include "runtime/core/text.h"

namespace kiln::request {
namespace {

using nlohmann::json;

/// What a list or an object is, by its place. Only there does a key such as `data` mean anything.
enum class Role { manifest, request, ops, op, inputs, tensor, texts, data, id, other };

Role role_within(Role parent, std::string_view key, bool is_object) {
  switch (parent) {
    case Role::manifest: return is_object ? Role::request : Role::other;
    case Role::request:
      if (key == "id") return Role::id;
      if (key == "ops") return Role::ops;
      // A text may be a list of its bytes.
      if (key == "source" && !is_object) return Role::data;
      if (key == "headers" || key == "options") return Role::texts;
      [[fallthrough]];
    case Role::op: return key == "inputs" ? Role::inputs : Role::other;
    case Role::ops: return Role::op;
    case Role::inputs: return is_object ? Role::tensor : Role::data;
    case Role::tensor: return key == "data" && !is_object ? Role::data : Role::other;
    case Role::texts:
    case Role::data: return is_object ? Role::other : Role::data;
    case Role::id:
    case Role::other: break;
  }
  return parent;
}

class Inspector final : public json::json_sax_t {
 public:
  bool null() override { return count(); }
  bool boolean(bool /*value*/) override { return count(); }
  bool number_integer(number_integer_t /*value*/) override { return count(); }
  bool number_unsigned(number_unsigned_t /*value*/) override { return count(); }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return count(); }
  bool string(string_t& /*value*/) override { return count(); }
  bool binary(binary_t& /*value*/) override { return count(); }

  bool start_object(std::size_t /*size*/) override { return enter(true); }
  bool start_array(std::size_t /*size*/) override { return enter(false); }
  bool end_array() override { return end_object(); }
  bool end_object() override {
    levels_.pop_back();
    return true;
  }

  bool key(string_t& name) override {
    const auto [key, is_new] = levels_.back().keys.insert(name);
    if (!is_new) reject("the key {} is repeated", quote(name));
    levels_.back().key = *key;
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const json::exception& error) override {
    const std::string_view message =
        error.what();  // After a tag in brackets, and perhaps with a huge token.
    reject("the text is not JSON in UTF-8: {}", message.substr(message.find("] ") + 2, 240));
  }

 private:
  struct Level {
    Role role;
    std::set<std::string> keys{};
    /// The latest of them.
    std::string_view key{};
    std::size_t items = 0;
  };

  bool enter(bool is_object) {
    if (levels_.size() == limits::nesting)
      fail(ErrorKind::limit, "the JSON is nested past the limit of {} levels", limits::nesting);
    count(is_object);
    Role role = is_object ? Role::request : Role::manifest;
    if (!levels_.empty()) role = role_within(levels_.back().role, levels_.back().key, is_object);
    if (role == Role::request) values_ = id_values_ = 0;
    levels_.push_back({role});
    return true;
  }

  bool count(bool is_object = false) {
    if (levels_.empty() || (levels_.back().role == Role::data && !is_object)) return true;
    Level& level = levels_.back();
    if (level.role == Role::manifest && ++level.items > limits::list_items)
      fail(ErrorKind::limit, "the list's items are past the limit of {}", limits::list_items);
    if (level.role == Role::id && ++id_values_ > limits::list_items)
      fail(ErrorKind::limit, "id: its items are past the limit of {}", limits::list_items);
    if (++values_ > limits::request_values) {
      fail(ErrorKind::limit, "the request's items, other than data, are past the limit of {}",
           limits::request_values);
    }
    return true;
  }

  std::vector<Level> levels_;
  /// Of the request that is being read.
  std::size_t values_ = 0;
  std::size_t id_values_ = 0;
};

/// The length of the string or comment that starts the text; of anything else, 1.
std::size_t length_to_skip(std::string_view text) {
  if (text.starts_with("//")) return std::min(text.find_first_of("\r\n"), text.size());
  if (text.starts_with("/*")) return std::min(text.find("*/", 2), text.size()) + 2;
  std::size_t end = 0;
  if (text.starts_with('"')) {
    for (++end; end < text.size() && text[end] != '"';) end += text[end] == '\\' ? 2 : 1;
  }
  return end + 1;
}

}  // namespace

void inspect(std::string_view text) {
  Inspector inspector;
  json::sax_parse(text, &inspector, json::input_format_t::json, true, true);
}

std::optional<std::string> with_non_finite_quoted(std::string_view text) {
  constexpr std::string_view words[] = {"NaN", "Infinity", "-Infinity"};
  if (text.find('N') == std::string_view::npos && text.find('I') == std::string_view::npos)
    return std::nullopt;
  std::string quoted;
  std::size_t copied = 0;
  for (std::size_t at = 0; at < text.size();) {
    const std::string_view rest = text.substr(at);
    const auto* word =
        std::ranges::find_if(words, [&](auto each) { return rest.starts_with(each); });
    if (word == std::end(words)) {
      at += length_to_skip(rest);
      continue;
    }
    quoted += fmt::format("{}\"{}\"", text.substr(copied, at - copied), *word);
    copied = at += word->size();
  }
  if (copied == 0) return std::nullopt;
  return std::move(quoted += text.substr(copied));
}

}  // namespace kiln::request
