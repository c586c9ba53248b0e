#include "cache/file.h"

#include <fcntl.h>
#include <spdlog/fmt/fmt.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <random>
#include <system_error>

namespace kiln::cache {

namespace fs = std::filesystem;

File::File(fs::path path, int flags)
    : path_(std::move(path)), fd_(::open(path_.c_str(), flags | O_CLOEXEC, 0666)) {
  if (fd_ < 0) fail();
}

File::~File() {
  if (fd_ >= 0) ::close(fd_);
}

void File::fail() const {
  const int code = errno;
  throw std::system_error(code, std::generic_category(), path_.string());
}

std::uint64_t File::size() const {
  struct stat status {};
  if (::fstat(fd_, &status) != 0) fail();
  return static_cast<std::uint64_t>(status.st_size);
}

std::string File::read(std::uint64_t offset, std::uint64_t count) const {
  std::string bytes(count, '\0');
  std::size_t done = 0;
  while (done < count) {
    const ssize_t got = TEMP_FAILURE_RETRY(
        ::pread(fd_, bytes.data() + done, count - done, static_cast<off_t>(offset + done)));
    if (got < 0) fail();
    if (got == 0) break;
    done += static_cast<std::size_t>(got);
  }
  bytes.resize(done);
  return bytes;
}

void File::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t put = TEMP_FAILURE_RETRY(::write(fd_, bytes.data(), bytes.size()));
    if (put < 0) fail();
    bytes.remove_prefix(static_cast<std::size_t>(put));
  }
}

File open_to_read(const fs::path& path) { return {path, O_RDONLY | O_NONBLOCK}; }

std::string read_file(const fs::path& path, std::uint64_t most) {
  const File file = open_to_read(path);
  return file.read(0, std::min(file.size(), most));
}

namespace {

// Random, since process ids repeat across the containers and machines that may share a folder.
std::string temporary_name() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}{}", random(), random(), StagedFile::suffix);
}

}  // namespace

StagedFile::StagedFile(const fs::path& folder)
    : file_(folder / temporary_name(), O_WRONLY | O_CREAT | O_EXCL) {}

StagedFile::~StagedFile() {
  if (file_.descriptor() >= 0 && !published_) ::unlink(file_.path().c_str());
}

void StagedFile::publish(const fs::path& path) {
  fs::rename(file_.path(), path);
  published_ = true;
}

}  // namespace kiln::cache
