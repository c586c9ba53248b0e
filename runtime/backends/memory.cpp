#include "runtime/backends/memory.h"

#include <algorithm>

#include "runtime/backends/driver.h"
#include "runtime/core/error.h"
#include "runtime/core/layout.h"

namespace kiln {
namespace {

/// Past this size a kernel takes long enough to hide the pool's time.
constexpr std::size_t largest_spare_block = std::size_t{4} << 20;
constexpr std::size_t most_spare_blocks = 64;

/// Removes the blocks that are chosen, and returns them.
template <class Chosen>
std::vector<Memory::Block> extract(std::vector<Memory::Block>& blocks, Chosen chosen) {
  const auto first = std::stable_partition(blocks.begin(), blocks.end(), std::not_fn(chosen));
  std::vector<Memory::Block> result(first, blocks.end());
  blocks.erase(first, blocks.end());
  return result;
}

}  // namespace

void Memory::configure(const Options& options) {
  allocator_ = options.allocator;
  if (allocator_ && (!allocator_->allocate || !allocator_->free))
    reject("an allocator needs both of its functions");
  // On the host, malloc is as fast as a spare block, and lets the sanitizers see every tensor.
  pooled_ = !allocator_ && driver_.target().backend != Backend::host;
  // Mapping freed memory again takes milliseconds, but the rest of the program needs some too.
  most_spare_bytes_ = options.pool_size.value_or(driver_.info().memory_bytes / 8);
  driver_.set_pool_size(most_spare_bytes_);
}

void* Memory::take(std::size_t bytes, NativeStream stream) {
  if (!allocator_) return driver_.take_from_pool(bytes, stream);
  void* address = allocator_->allocate(bytes, stream);
  if (address == nullptr)
    fail(ErrorKind::device, "the allocator has no memory for {} bytes", bytes);
  if (alignment_of(reinterpret_cast<std::uintptr_t>(address)) < widest_access) {
    give_back(address, stream);
    reject("the allocator gave {}, which is not aligned to {} bytes", address, widest_access);
  }
  return address;
}

void Memory::give_back(void* address, NativeStream stream) noexcept {
  allocator_ ? allocator_->free(address, stream) : driver_.return_to_pool(address, stream);
}

Memory::Block Memory::allocate(std::size_t bytes, NativeStream stream) {
  if (bytes == 0) return {};
  Block block{nullptr, bytes, stream, id_of(stream), driver_.is_capturing(stream)};
  // A graph replays long after its capture, so the driver has to know of all that it allocates.
  if (!pooled_ || block.made_in_capture) {
    block.address = take(bytes, stream);
    return block;
  }
  std::unique_lock lock(mutex_);
  if (!postponed_.empty()) retry_postponed(stream);
  const auto spare = std::ranges::find_if(spare_.rbegin(), spare_.rend(), [&](const Block& each) {
    return each.bytes == bytes && each.stream_id == block.stream_id;
  });
  if (spare != spare_.rend()) {
    block.address = spare->address;
    spare_bytes_ -= bytes;
    spare_.erase(std::next(spare).base());
  } else {
    lock.unlock();
    block.address = take(bytes, stream);
    lock.lock();
  }
  if (block.stream_id != legacy_stream) ++holders_[block.stream_id];
  return block;
}

void Memory::release(Block& block) noexcept {
  if (block.address == nullptr) return;
  const NativeStream stream = block.stream();
  if (!pooled_ || block.made_in_capture) return give_back(block.address, stream);
  const std::scoped_lock lock(mutex_);
  // The program may have captured a kernel of its own with this address.
  if (driver_.is_capturing(stream)) tie_to_graph(block, stream);
  block.graphs.expired() && block.bytes <= largest_spare_block ? keep_spare(block) : retire(block);
  if (block.stream_id != legacy_stream) drop_holder(block.stream_id);
}

void Memory::lend_to_graph(Block& block, NativeStream capturing) {
  if (!pooled_ || block.made_in_capture) return;
  const std::scoped_lock lock(mutex_);
  tie_to_graph(block, capturing);
}

void Memory::tie_to_graph(Block& block, NativeStream capturing) {
  std::shared_ptr<void> token = block.graphs.lock();
  if (!token) block.graphs = token = std::make_shared<char>();
  driver_.keep_in_graph(capturing, token);
}

void Memory::keep_spare(const Block& block) {
  spare_.push_back(block);
  spare_bytes_ += block.bytes;
  while (spare_.size() > most_spare_blocks || spare_bytes_ > most_spare_bytes_) {
    retire(spare_.front());
    spare_bytes_ -= spare_.front().bytes;
    spare_.erase(spare_.begin());
  }
}

void Memory::retire(const Block& block) {
  // A stream that is being captured frees only its graph's own allocations.
  const bool is_free =
      block.graphs.expired() && driver_.capture_state(block.stream()) == Capture::none;
  is_free ? driver_.return_to_pool(block.address, block.stream()) : postponed_.push_back(block);
}

void Memory::retry_postponed(NativeStream stream) {
  const auto is_due = [&](const Block& each) {
    return each.graphs.expired() && id_of(each.stream()) == id_of(stream);
  };
  for (const Block& block : extract(postponed_, is_due)) retire(block);
}

void Memory::hold(NativeStream stream) {
  const std::scoped_lock lock(mutex_);
  ++holders_[id_of(stream)];
}

void Memory::let_go(NativeStream stream) noexcept {
  const std::scoped_lock lock(mutex_);
  retry_postponed(stream);
  drop_holder(id_of(stream));
}

void Memory::drop_holder(StreamId stream) {
  if (--holders_[stream] > 0) return;
  holders_.erase(stream);
  for (const Block& block :
       extract(spare_, [&](const Block& each) { return each.stream_id == stream; })) {
    spare_bytes_ -= block.bytes;
    retire(block);
  }
}

void Memory::release_unused() {
  const std::scoped_lock lock(mutex_);
  // After this, a block needs no stream's order, and so its own stream may be gone.
  driver_.synchronize_device();
  for (const Block& block : std::exchange(spare_, {})) give_back(block.address, nullptr);
  spare_bytes_ = 0;
  for (const Block& block :
       extract(postponed_, [](const Block& each) { return each.graphs.expired(); }))
    give_back(block.address, nullptr);
  driver_.synchronize(NativeStream{});
  driver_.empty_pool();
}

void Memory::release_all() noexcept {
  // Better to lose the blocks than the program's capture.
  if (driver_.capture_state(nullptr) != Capture::none) return;
  for (const std::vector<Block>* blocks : {&spare_, &postponed_}) {
    for (const Block& block : *blocks) give_back(block.address, nullptr);
  }
}

}  // namespace kiln
