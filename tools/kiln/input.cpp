#include "input.h"

#include <kiln/error.h>
#include <spdlog/fmt/fmt.h>
#include <strings.h>

#include <cerrno>
#include <cstring>

namespace kiln::tool {

Input::Input(const std::string& name, Purpose purpose) : name_(name) {
  if (name == "-") return;
  // Opening it gives the reason for any failure here.
  if (std::error_code ignored; std::filesystem::is_directory(name, ignored)) {
    const std::filesystem::path example = std::filesystem::path(name) / "example.json";
    name_ = purpose == Purpose::run && exists(example, ignored)
                ? example
                : std::filesystem::path(name) / "model.json";
  }
  opened_.reset(std::fopen(name_.c_str(), "rbe"));
  if (!opened_) fail();
  // A pipe, as from <(...), has no folder of its own.
  if (std::filesystem::is_regular_file(name_)) folder_ = std::filesystem::path(name_).parent_path();
}

void Input::fail() const {
  throw Error(ErrorKind::invalid_argument,
              fmt::format("cannot read {}: {}", name_, std::strerror(errno)));
}

bool Input::is_json_lines() const {
  return ::strcasecmp(std::filesystem::path(name_).extension().c_str(), ".jsonl") == 0;
}

bool Input::read_until(int end, std::size_t limit, std::string& text) {
  std::FILE* file = opened_ ? opened_.get() : stdin;
  int byte = 0;
  while (text.size() <= limit && (byte = getc_unlocked(file)) != EOF && byte != end)
    text += static_cast<char>(byte);
  if (std::ferror(file) != 0) fail();
  inside_line_ = text.size() > limit;
  return byte != EOF || !text.empty();
}

std::string Input::read_all(std::size_t limit) {
  std::string text;
  read_until(EOF, limit, text);
  return text;
}

std::optional<std::string> Input::read_line(std::size_t limit) {
  std::string line;
  for (; inside_line_; line.clear()) read_until('\n', limit, line);
  if (!read_until('\n', limit, line)) return std::nullopt;
  return line;
}

}  // namespace kiln::tool
