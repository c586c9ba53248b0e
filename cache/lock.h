#pragma once

#include <chrono>
#include <filesystem>

namespace kiln::cache {

/// Excludes other threads and processes, as far as the file system allows. It only saves work:
/// where locking fails or takes too long, the caller goes on without it.
///
/// The lock ends with its holder, and a child that is forked meanwhile has no share in it.
class Lock {
 public:
  Lock() = default;
  Lock(std::filesystem::path path, std::chrono::milliseconds patience);
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock();

  /// Whether patience ran out while another held it.
  bool contended() const { return contended_; }

 private:
  /// False if it is worth trying again.
  bool settle();

  std::filesystem::path path_;
  void* mapping_ = nullptr;
  bool contended_ = false;
};

}  // namespace kiln::cache
