// How a kernel tells the host of bad data, without stopping and without a copy.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "runtime/backends/native.h"

namespace kiln {

/// kiln::Fault of kernel_templates/kiln/fault.h.
struct Fault {
  enum Cause { none, bad_index, bad_length, bad_total, not_finite };

  std::int64_t cause;
  std::int64_t found;
  std::int64_t bound;
};

/// A Fault for each stream, in host memory that the device can write. It takes no lock.
class FaultTable {
 public:
  /// Past this many streams with work that can fault, some share.
  static constexpr std::size_t size = 1024;

  /// Zeroed, and for `size` faults.
  void use(Fault* memory) { faults_ = memory; }
  Fault* memory() const { return faults_; }

  Fault* claim(NativeStream stream);
  /// For a stream that is being destroyed.
  void forget(NativeStream stream);
  /// Throws the stream's fault, if it has one, and clears it.
  void check(NativeStream stream);

 private:
  /// The stream's place, or `size` if it has none.
  std::size_t find(NativeStream stream) const;

  std::atomic<Fault*> faults_ = nullptr;
  /// 0 where the place is free.
  std::array<std::atomic<StreamId>, size> owners_{};
  std::atomic<std::size_t> used_ = 0;
};

}  // namespace kiln
