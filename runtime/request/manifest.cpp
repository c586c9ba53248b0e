#include "runtime/request/manifest.h"

#include <kiln/requests.h>
#include <kiln/warm.h>

#include <algorithm>

#include "runtime/core/limits.h"
#include "runtime/core/text.h"
#include "runtime/request/alternatives.h"

namespace kiln::request {
namespace {

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line;
}

/// Text that is no one document is JSON Lines if a request starts and ends on some line. Else it is
/// one document with a mistake, and its parser has the better message.
bool is_json_lines(std::string_view text) {
  std::string_view rest = without_byte_order_mark(text);
  std::string_view first;
  while (is_blank(first)) {
    if (rest.empty()) return true;
    first = take_line(rest);
  }
  if (text.size() <= max_request_bytes && is_json(text)) return false;
  if (is_json(first)) return true;
  while (first.starts_with('{') && !rest.empty()) {
    const std::string_view line = take_line(rest);
    if (line.starts_with('{') && is_json(line)) return true;
  }
  return false;
}

}  // namespace

std::vector<Error> for_each_request(std::string_view manifest,
                                    const std::function<void(const Field&)>& visit) {
  if (manifest.size() > max_manifest_bytes)
    fail(ErrorKind::limit, "the manifest is past the limit of {} bytes", max_manifest_bytes);
  std::vector<Error> errors;
  const auto has_given_up = [&] { return errors.size() > limits::list_items; };
  const auto attempt = [&](const std::string& place, const auto& work) {
    try {
      if (!has_given_up()) at_place(place, work);
    } catch (const Error& error) {
      errors.push_back(error);
      if (!has_given_up()) return;
      errors.back() = Error(ErrorKind::limit,
                            fmt::format("bad requests are past the limit of {}; the rest is unread",
                                        limits::list_items));
    }
  };
  const auto visit_all = [&](const std::string& place, const Field& root) {
    for_each_alternative(root, [&](const Field& each) { attempt(place, [&] { visit(each); }); });
  };
  if (is_json_lines(manifest)) {
    for (std::size_t number = 1; !manifest.empty() && !has_given_up(); ++number) {
      const std::string_view line = take_line(manifest);
      if (is_blank(line)) continue;
      const std::string place = fmt::format("line {}", number);
      attempt(place, [&] { visit_all(place, Field::parse(line)); });
    }
    return errors;
  }
  attempt("", [&] {
    const Field root = Field::parse(manifest);
    for (const Field& item : root.is_array() ? root.items() : std::vector{root})
      attempt(item.place(), [&] { visit_all(item.place(), item); });
  });
  return errors;
}

}  // namespace kiln::request
