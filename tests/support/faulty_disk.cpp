// Preloaded into the command, this makes the cache's folder misbehave as KILN_TEST_FAULT says:
// "read_only", "full", or "nfs", where locks do nothing and a renamed file is not yet visible.

#undef _FORTIFY_SOURCE

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string>

namespace {

bool is_fault(std::string_view fault) { return fault == std::getenv("KILN_TEST_FAULT"); }
bool in_cache(std::string_view path) { return path.starts_with(std::getenv("KILN_CACHE_DIR")); }

bool in_cache(int descriptor) {
  std::error_code ignored;
  return in_cache(
      std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(descriptor), ignored)
          .native());
}

int failure(int code) { return errno = code, -1; }

}  // namespace

#define REAL(name) reinterpret_cast<decltype(&(name))>(::dlsym(RTLD_NEXT, #name))

extern "C" {

int open(const char* path, int flags, ...) {
  if (is_fault("read_only") && in_cache(path) && (flags & O_ACCMODE) != O_RDONLY)
    return failure(EROFS);
  std::va_list rest;
  va_start(rest, flags);
  const mode_t mode = (flags & O_CREAT) != 0 ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  return REAL(open)(path, flags, mode);
}

int mkdir(const char* path, mode_t mode) noexcept {
  return is_fault("read_only") && in_cache(path) && ::access(path, F_OK) != 0
             ? failure(EROFS)
             : REAL(mkdir)(path, mode);
}

int futimens(int descriptor, const timespec times[2]) noexcept {
  return is_fault("read_only") ? failure(EROFS) : REAL(futimens)(descriptor, times);
}

ssize_t write(int descriptor, const void* bytes, size_t count) {
  return is_fault("full") && in_cache(descriptor) ? failure(ENOSPC)
                                                  : REAL(write)(descriptor, bytes, count);
}

int flock(int descriptor, int operation) noexcept {
  return is_fault("nfs") ? 0 : REAL(flock)(descriptor, operation);
}

int rename(const char* from, const char* to) noexcept {
  return is_fault("nfs") && in_cache(to) ? ::unlink(from) : REAL(rename)(from, to);
}
}
