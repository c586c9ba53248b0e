#include "cache/lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <thread>

#include "cache/file.h"

namespace kiln::cache {

Lock::Lock(std::filesystem::path path, std::chrono::milliseconds patience)
    : path_(std::move(path)) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point deadline = Clock::now() + patience;
  try {
    create_directories(path_.parent_path());
    while (!settle()) {
      contended_ = Clock::now() >= deadline;
      if (contended_) return;
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
  } catch (const std::system_error&) {
    // A folder that cannot be written. Whoever writes to it next will say so.
  }
}

bool Lock::settle() {
  const File file(path_, O_RDWR | O_CREAT);
  if (::flock(file.descriptor(), LOCK_EX | LOCK_NB) != 0) return errno != EWOULDBLOCK;
  // The last holder may have removed the file between our opening and our locking it.
  struct stat opened {};
  struct stat named {};
  if (::fstat(file.descriptor(), &opened) != 0 || ::stat(path_.c_str(), &named) != 0 ||
      opened.st_ino != named.st_ino)
    return false;

  // The lock lasts as long as anything refers to the open file. A forked child would inherit a
  // descriptor and keep the lock past our death; a mapping can be kept from it.
  if (void* mapping = ::mmap(nullptr, 1, PROT_NONE, MAP_SHARED, file.descriptor(), 0);
      mapping != MAP_FAILED) {
    ::madvise(mapping, 1, MADV_DONTFORK);
    mapping_ = mapping;
  }
  return true;
}

Lock::~Lock() {
  if (mapping_ == nullptr) return;
  ::unlink(path_.c_str());
  ::munmap(mapping_, 1);
}

}  // namespace kiln::cache
