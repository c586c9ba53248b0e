// Whole files, read and written safely. Failures are std::system_error, with the path in the
// message.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

namespace kiln::cache {

/// An open file descriptor, which no child program inherits.
class File {
 public:
  /// Takes the flags of open(2). A new file follows the umask.
  File(std::filesystem::path path, int flags);
  File(File&& other) noexcept : path_(std::move(other.path_)), fd_(std::exchange(other.fd_, -1)) {}
  File& operator=(File&&) = delete;
  ~File();

  int descriptor() const { return fd_; }
  const std::filesystem::path& path() const { return path_; }
  std::uint64_t size() const;

  /// Up to `count` bytes from `offset`; fewer only at the end of the file.
  std::string read(std::uint64_t offset, std::uint64_t count) const;
  void write(std::string_view bytes) const;

 private:
  [[noreturn]] void fail() const;

  std::filesystem::path path_;
  int fd_;
};

/// Opens for reading. It does not wait, as a plain open would on a pipe with no writer.
File open_to_read(const std::filesystem::path& path);

/// All of it, or its first `most` bytes.
std::string read_file(const std::filesystem::path& path, std::uint64_t most = UINT64_MAX);

/// A file that appears whole or not at all: it is written under a temporary name, then renamed.
class StagedFile {
 public:
  static constexpr std::string_view suffix = ".kiln-tmp";

  /// `folder` must be on the same file system as the final path.
  explicit StagedFile(const std::filesystem::path& folder);
  StagedFile(StagedFile&&) = default;
  StagedFile& operator=(StagedFile&&) = delete;
  ~StagedFile();

  void write(std::string_view bytes) const { file_.write(bytes); }
  void publish(const std::filesystem::path& path);

 private:
  File file_;
  bool published_ = false;
};

}  // namespace kiln::cache
