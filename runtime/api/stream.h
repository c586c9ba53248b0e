#pragma once

#include <kiln/stream.h>

#include <memory>
#include <mutex>
#include <vector>

#include "runtime/backends/driver.h"

namespace kiln {

struct detail::StreamState {
  struct Block {
    void* memory = nullptr;
    std::size_t bytes = 0;
    /// False if only the driver may have it back.
    bool reusable = false;
  };

  StreamState(std::shared_ptr<Driver> driver, NativeStream native, bool owned);
  StreamState(const StreamState&) = delete;
  StreamState& operator=(const StreamState&) = delete;
  ~StreamState();

  Block allocate(std::size_t bytes);
  void release(const Block& block) noexcept;

  std::shared_ptr<Driver> driver;
  NativeStream native;

 private:
  bool owned_;
  std::mutex mutex_;
  /// Small blocks that were freed in this stream's order, and so are safe for its later work. The
  /// driver's pool would add a microsecond or two to every call. The latest is last.
  std::vector<Block> spare_;
};

/// Null for `{}`. Refuses a stream of another device.
NativeStream native_stream(const Stream& stream, const Driver& driver);

}  // namespace kiln
