#include "runtime/request/source.h"

#include <nlohmann/json.hpp>

#include "runtime/core/scalar.h"
#include "runtime/request/operand.h"
#include "runtime/user/source_files.h"

namespace kiln::request {
namespace {

/// JSON strings are UTF-8. A source in another encoding is kept as a list of its bytes.
nlohmann::ordered_json write_text(const std::string& text) {
  using Json = nlohmann::ordered_json;
  return Json::parse(json_text(text)) == text
             ? Json(text)
             : Json(std::vector<std::uint8_t>(text.begin(), text.end()));
}

std::string read_text(const Field& field) {
  if (!field.is_array()) return field.text();
  std::string text;
  for (const Scalar& byte : field.numbers(false).values) {
    text += static_cast<char>(
        at_place(field.place(), [&] { return encode_checked(byte, DType::uint8); }));
  }
  return text;
}

}  // namespace

Source read_source(const Field& object, const std::filesystem::path& folder, SourceText text) {
  Source source;
  const std::optional<Field> file = object.find("file");
  if (file.has_value() == object.find("source").has_value())
    object.reject("give one of source and file");
  if (file) source.file = read_path(*file, folder);
  if (!file) source.source = read_text(object.at("source"));
  if (const auto headers = object.find("headers")) {
    for (const auto& [name, header] : headers->members()) source.headers[name] = read_text(header);
  }
  for (const Field& option : items_of(object, "options"))
    source.options.push_back(read_text(option));
  for (const Field& include_dir : items_of(object, "include_dirs"))
    source.include_dirs.push_back(read_path(include_dir, folder));
  return at_place(object.place(), [&] {
    return with_files_read(std::move(source),
                           text == SourceText::is_in_folder ? std::optional(folder) : std::nullopt);
  });
}

void write_source(const Source& source, nlohmann::ordered_json& object) {
  object["source"] = write_text(source.source);
  for (const auto& [name, text] : source.headers) append(object["headers"], name, write_text(text));
  for (const std::string& option : source.options) object["options"].push_back(write_text(option));
}

}  // namespace kiln::request
