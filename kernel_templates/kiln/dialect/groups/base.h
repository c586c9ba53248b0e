// The groups that are a block or more, and the class that can stand for any group.
#pragma once

#include <kiln/dialect/builtins.h>
#include <kiln/dialect/std/stdint.h>

#if defined(__HIPCC_RTC__)
// hipRTC has a namespace of this name built in, with fewer groups and other masks.
#define cooperative_groups kiln_cooperative_groups
#endif

namespace kiln::dialect {

KILN_DEVICE unsigned block_threads_() { return blockDim.x * blockDim.y * blockDim.z; }
KILN_DEVICE unsigned rank_in_block_() {
  return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
}
KILN_DEVICE unsigned long long grid_blocks_() { return 1ULL * gridDim.x * gridDim.y * gridDim.z; }
KILN_DEVICE unsigned long long rank_of_block_() {
  return blockIdx.x + gridDim.x * (blockIdx.y + 1ULL * gridDim.y * blockIdx.z);
}

#if defined(KILN_NVRTC)

constexpr int wave_size_ = 32;

/// The driver gives a cooperative launch two words, of which the second is for its barrier. Any
/// other launch has null.
KILN_DEVICE unsigned* grid_workspace_() {
  unsigned high_, low_;
  asm("mov.u32 %0, %%envreg1; mov.u32 %1, %%envreg2;" : "=r"(high_), "=r"(low_));
  return reinterpret_cast<unsigned*>(1ULL * high_ << 32 | low_);
}

KILN_DEVICE bool grid_is_cooperative_() { return grid_workspace_() != nullptr; }

/// The blocks' shares add up to the counter's top bit, so that bit flips when the last one arrives,
/// and the others are back at 0 for the next barrier.
KILN_DEVICE void sync_grid_() {
  constexpr unsigned top_ = 1U << 31;
  if (!grid_is_cooperative_()) __trap();
  __syncthreads();
  if (rank_in_block_() == 0) {
    unsigned* counter_ = grid_workspace_() + 1;
    const auto others_ = static_cast<unsigned>(grid_blocks_() - 1);
    __threadfence();
    const unsigned before_ = atomicAdd(counter_, rank_of_block_() == 0 ? top_ - others_ : 1);
    while (((*static_cast<volatile unsigned*>(counter_) ^ before_) & top_) == 0) {
    }
    __threadfence();
  }
  __syncthreads();
}

#elif defined(__HIPCC_RTC__)

KILN_DEVICE bool grid_is_cooperative_() { return __ockl_grid_is_valid() != 0; }
KILN_DEVICE void sync_grid_() {
  if (!grid_is_cooperative_()) __trap();
  __ockl_grid_sync();
}

#endif

}  // namespace kiln::dialect

namespace cooperative_groups {

class thread_group {
 public:
  KILN_DEVICE unsigned long long size() const { return size_; }
  KILN_DEVICE unsigned long long num_threads() const { return size_; }
  KILN_DEVICE unsigned long long thread_rank() const { return rank_; }

  KILN_DEVICE void sync() const {
    if (scope_ == warp_) __syncwarp(mask_);
    if (scope_ == block_) __syncthreads();
    if (scope_ == grid_) kiln::dialect::sync_grid_();
#if !defined(KILN_NVRTC)
    if (scope_ == wave_) __syncwarp(~0ULL);
#elif __CUDA_ARCH__ >= 900
    if (scope_ == cluster_) {
      __cluster_barrier_arrive();
      __cluster_barrier_wait();
    }
#endif
  }

  /// The run of `size_` lanes that this thread is in.
  static KILN_DEVICE thread_group tile_(unsigned size_) {
    const unsigned lane_ = kiln::dialect::rank_in_block_() % 32;
    const unsigned rank_ = kiln::dialect::rank_in_block_() & (size_ - 1);
    if (size_ > kiln::dialect::wave_size_) __trap();
    if (size_ > 32) return {wave_, size_, rank_};
    return {warp_, size_, rank_, ~0U >> (32 - size_) << (lane_ - rank_)};
  }

 protected:
  enum Scope_ { warp_, wave_, block_, cluster_, grid_ };

  KILN_DEVICE thread_group(Scope_ own_scope_, unsigned long long own_size_,
                           unsigned long long own_rank_, unsigned own_mask_ = 0)
      : scope_(own_scope_), mask_(own_mask_), size_(own_size_), rank_(own_rank_) {}

  Scope_ scope_;
  /// Its lanes, if it lies within a warp of 32.
  unsigned mask_;
  unsigned long long size_, rank_;
};

class thread_block : public thread_group {
 public:
  KILN_DEVICE thread_block() : thread_group(block_, size(), thread_rank()) {}

  static KILN_DEVICE void sync() { __syncthreads(); }
  static KILN_DEVICE unsigned size() { return kiln::dialect::block_threads_(); }
  static KILN_DEVICE unsigned num_threads() { return size(); }
  static KILN_DEVICE unsigned thread_rank() { return kiln::dialect::rank_in_block_(); }
  static KILN_DEVICE dim3 group_index() { return {blockIdx.x, blockIdx.y, blockIdx.z}; }
  static KILN_DEVICE dim3 thread_index() { return {threadIdx.x, threadIdx.y, threadIdx.z}; }
  static KILN_DEVICE dim3 group_dim() { return blockDim; }
  static KILN_DEVICE dim3 dim_threads() { return blockDim; }
};

class grid_group : public thread_group {
 public:
  KILN_DEVICE grid_group() : thread_group(grid_, size(), thread_rank()) {}

  static KILN_DEVICE bool is_valid() { return kiln::dialect::grid_is_cooperative_(); }
  static KILN_DEVICE void sync() { kiln::dialect::sync_grid_(); }
  static KILN_DEVICE unsigned long long num_blocks() { return kiln::dialect::grid_blocks_(); }
  static KILN_DEVICE unsigned long long block_rank() { return kiln::dialect::rank_of_block_(); }
  static KILN_DEVICE unsigned long long size() { return num_blocks() * thread_block::size(); }
  static KILN_DEVICE unsigned long long num_threads() { return size(); }
  static KILN_DEVICE unsigned long long thread_rank() {
    return block_rank() * thread_block::size() + thread_block::thread_rank();
  }
  static KILN_DEVICE dim3 block_index() { return thread_block::group_index(); }
  static KILN_DEVICE dim3 group_dim() { return gridDim; }
  static KILN_DEVICE dim3 dim_blocks() { return gridDim; }
};

KILN_DEVICE thread_block this_thread_block() { return {}; }

/// For tiles of several warps, which a source may mention without instantiating one.
template <unsigned MostThreads_ = 1024>
struct block_tile_memory {};
template <unsigned MostThreads_>
KILN_DEVICE thread_block this_thread_block(block_tile_memory<MostThreads_>& /*scratch*/) {
  return {};
}

KILN_DEVICE grid_group this_grid() { return {}; }

#if defined(KILN_NVRTC) && __CUDA_ARCH__ >= 900

class cluster_group : public thread_group {
 public:
  KILN_DEVICE cluster_group() : thread_group(cluster_, size(), thread_rank()) {}

  static KILN_DEVICE void barrier_arrive() { __cluster_barrier_arrive(); }
  static KILN_DEVICE void barrier_wait() { __cluster_barrier_wait(); }
  static KILN_DEVICE void sync() { cluster_group().thread_group::sync(); }
  static KILN_DEVICE unsigned num_blocks() { return __clusterSizeInBlocks(); }
  static KILN_DEVICE unsigned block_rank() { return __clusterRelativeBlockRank(); }
  static KILN_DEVICE unsigned size() { return num_blocks() * thread_block::size(); }
  static KILN_DEVICE unsigned num_threads() { return size(); }
  static KILN_DEVICE unsigned thread_rank() {
    return block_rank() * thread_block::size() + thread_block::thread_rank();
  }
  static KILN_DEVICE dim3 block_index() { return __clusterRelativeBlockIdx(); }
  static KILN_DEVICE dim3 dim_blocks() { return __clusterDim(); }

  static KILN_DEVICE unsigned query_shared_rank(const void* address_) {
    return __cluster_query_shared_rank(address_);
  }
  template <class T_>
  static KILN_DEVICE T_* map_shared_rank(T_* address_, int of_block_) {
    return static_cast<T_*>(__cluster_map_shared_rank(address_, of_block_));
  }
};

KILN_DEVICE cluster_group this_cluster() { return {}; }

#endif

template <class Group_>
KILN_DEVICE void sync(const Group_& group_) {
  group_.sync();
}
template <class Group_>
KILN_DEVICE auto thread_rank(const Group_& group_) {
  return group_.thread_rank();
}
template <class Group_>
KILN_DEVICE auto group_size(const Group_& group_) {
  return group_.size();
}

}  // namespace cooperative_groups
