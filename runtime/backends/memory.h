// Where a device's memory comes from, and when what was freed may be used again.
#pragma once

#include <kiln/options.h>

#include <memory>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <vector>

#include "runtime/backends/native.h"

namespace kiln {

class Driver;

/// In front of the driver's pool, or of the program's allocator. Thread-safe.
///
/// A freed block is safe for the later work of its own stream, unless a captured graph has its
/// address. The program may destroy a stream as soon as its last block is released, so nothing here
/// touches a stream after that.
class Memory {
 public:
  struct Block {
    /// The stream that it was made on. In another thread, a per-thread stream has no handle, so
    /// this is the default stream, which waits for it.
    NativeStream stream() const { return id_of(handle) == stream_id ? handle : nullptr; }

    void* address = nullptr;
    std::size_t bytes = 0;
    NativeStream handle = nullptr;
    StreamId stream_id = 0;
    /// If it was, it is the graph's own allocation.
    bool made_in_capture = false;
    /// It expires with the last graph that may use the block.
    std::weak_ptr<void> graphs{};
  };

  explicit Memory(Driver& driver) : driver_(driver) {}

  /// Must come before any allocation.
  void configure(const Options& options);

  Block allocate(std::size_t bytes, NativeStream stream);
  void release(Block& block) noexcept;
  /// Keeps it from other uses for as long as the graph that `capturing` is recording.
  void lend_to_graph(Block& block, NativeStream capturing);

  /// For memory that is given back within the same call. These two take no lock.
  void* take(std::size_t bytes, NativeStream stream);
  void give_back(void* address, NativeStream stream) noexcept;

  /// Between these two, a stream is known to exist, and so keeps its spare blocks.
  void hold(NativeStream stream);
  void let_go(NativeStream stream) noexcept;

  /// Waits for the device, and gives the system all that is not in use.
  void release_unused();
  /// For the driver's end.
  void release_all() noexcept;

 private:
  // These are called under the lock.
  void tie_to_graph(Block& block, NativeStream capturing);
  void keep_spare(const Block& block);
  void retire(const Block& block);
  void retry_postponed(NativeStream stream);
  void drop_holder(StreamId stream);

  Driver& driver_;
  std::optional<Allocator> allocator_;
  /// Whether blocks come from a GPU's pool. If not, they go straight back where they came from.
  bool pooled_ = false;
  std::uint64_t most_spare_bytes_ = 0;

  std::mutex mutex_;
  /// Small blocks, the latest last. The pool would add a microsecond or two to every call.
  std::vector<Block> spare_;
  std::uint64_t spare_bytes_ = 0;
  /// Those that a graph or a capture keeps from the pool.
  std::vector<Block> postponed_;
  /// For each stream but the default one: its blocks that are in use, and any hold().
  std::unordered_map<StreamId, std::size_t> holders_;
};

}  // namespace kiln
