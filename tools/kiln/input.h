#pragma once

#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

namespace kiln::tool {

/// The FILE of a command line, where `-` is standard input. It never holds more than it is asked
/// for plus one byte, which is enough for the library to see that a limit was passed.
class Input {
 public:
  /// A model's folder stands for its model.json. To be run, it needs inputs, and so stands for its
  /// example.json if it has one.
  enum class Purpose { compile, run };

  explicit Input(const std::string& name, Purpose purpose = Purpose::compile);

  /// Where the paths in its requests start from.
  const std::filesystem::path& folder() const { return folder_; }
  bool is_json_lines() const;

  std::string read_all(std::size_t limit);
  /// Nothing at the end of the file. The rest of a line that is too long is passed over.
  std::optional<std::string> read_line(std::size_t limit);

 private:
  /// Stops after `end`, which is not kept. False if there was nothing to read.
  bool read_until(int end, std::size_t limit, std::string& text);
  [[noreturn]] void fail() const;

  struct Close {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  std::string name_;
  std::filesystem::path folder_;
  std::unique_ptr<std::FILE, Close> opened_;
  bool inside_line_ = false;
};

}  // namespace kiln::tool
