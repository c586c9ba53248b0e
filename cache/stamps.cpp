#include "cache/stamps.h"

#include <sys/stat.h>

#include <array>
#include <ctime>

namespace kiln::cache {
namespace {

/// In seconds, of any file system's clock.
constexpr std::time_t longest_tick = 2;

struct stat status_of(const std::string& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) status = {};
  return status;
}

/// Unlike the time of modification, the time of change cannot be set back.
std::array<std::uint64_t, 3> stamp_of(const struct stat& status) {
  return {status.st_ino, static_cast<std::uint64_t>(status.st_size),
          static_cast<std::uint64_t>(status.st_ctim.tv_sec) * 1'000'000'000 +
              static_cast<std::uint64_t>(status.st_ctim.tv_nsec)};
}

}  // namespace

bool Stamps::add(const std::string& path) {
  const struct stat status = status_of(path);
  writer_.text(path);
  for (const std::uint64_t number : stamp_of(status)) writer_.number(number);
  if (status.st_ctim.tv_sec + longest_tick >= std::time(nullptr)) are_settled_ = false;
  return S_ISREG(status.st_mode);
}

bool Stamps::still_hold(std::string_view stamps) {
  for (Reader reader(stamps); !reader.done();) {
    for (const std::uint64_t number : stamp_of(status_of(std::string(reader.text())))) {
      if (number != reader.number()) return false;
    }
  }
  return true;
}

}  // namespace kiln::cache
