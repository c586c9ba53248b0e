#include "runtime/request/manifest.h"

#include <kiln/requests.h>
#include <kiln/warm.h>

#include <algorithm>

#include "runtime/request/alternatives.h"

namespace kiln::request {
namespace {

std::vector<std::string_view> lines_of(std::string_view text) {
  std::vector<std::string_view> lines;
  for (std::size_t begin = 0; begin < text.size(); begin += lines.back().size() + 1) {
    lines.push_back(text.substr(begin, text.find('\n', begin) - begin));
  }
  return lines;
}

/// Text that is no one document is JSON Lines if a request starts and ends on some line. Else it is
/// one document with a mistake, and its parser has the better message.
bool is_json_lines(std::string_view text, const std::vector<std::string_view>& lines) {
  const auto first = std::ranges::find_if_not(lines, is_blank);
  if (first == lines.end()) return true;
  if (text.size() <= max_request_bytes && is_json(text)) return false;
  return is_json(*first) ||
         (first->starts_with('{') && std::any_of(first, lines.end(), [](std::string_view line) {
            return line.starts_with('{') && is_json(line);
          }));
}

}  // namespace

std::vector<Error> for_each_request(std::string_view manifest,
                                    const std::function<void(const Field&)>& visit) {
  if (manifest.size() > max_manifest_bytes)
    fail(ErrorKind::limit, "the manifest is past the limit of {} bytes", max_manifest_bytes);
  std::vector<Error> errors;
  const auto attempt = [&](const std::string& place, const auto& work) {
    try {
      at_place(place, work);
    } catch (const Error& error) {
      errors.push_back(error);
    }
  };
  const auto visit_all = [&](const std::string& place, const Field& root) {
    for_each_alternative(root, [&](const Field& each) { attempt(place, [&] { visit(each); }); });
  };
  const std::vector<std::string_view> lines = lines_of(manifest);
  if (is_json_lines(manifest, lines)) {
    for (std::size_t i = 0; i < lines.size(); ++i) {
      const std::string place = fmt::format("line {}", i + 1);
      if (!is_blank(lines[i])) attempt(place, [&] { visit_all(place, Field::parse(lines[i])); });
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
