// <cooperative_groups.h>: the groups within a wave. The larger ones are in base.h.
#pragma once

#include <kiln/dialect/groups/base.h>

namespace kiln::dialect {

/// Passes any object through `shuffle_`, a word at a time.
template <class T_, class Shuffle_>
KILN_DEVICE T_ shuffle_words_(T_ x_, Shuffle_ shuffle_) {
#if defined(KILN_NVRTC)
  unsigned words_[(sizeof(T_) + 3) / 4] = {};
  memcpy(words_, &x_, sizeof(T_));
  KILN_UNROLL
  for (unsigned& word_ : words_) word_ = shuffle_(word_);
  memcpy(&x_, words_, sizeof(T_));
  return x_;
#else
  return shuffle_(x_);
#endif
}

}  // namespace kiln::dialect

namespace cooperative_groups {

template <unsigned Size_, class Parent_ = void>
class thread_block_tile;

template <unsigned Size_>
class thread_block_tile<Size_, void> : public thread_group {
  static_assert(Size_ > 0 && (Size_ & (Size_ - 1)) == 0 && Size_ <= kiln::dialect::wave_size_,
                "a tile's size is a power of two, and no more than a wave");

 public:
  KILN_DEVICE thread_block_tile(unsigned parent_rank_, unsigned parent_size_)
      : thread_group(tile_(Size_)),
        meta_rank_(parent_rank_ / Size_),
        meta_size_((parent_size_ + Size_ - 1) / Size_) {}

  static constexpr KILN_DEVICE unsigned size() { return Size_; }
  static constexpr KILN_DEVICE unsigned num_threads() { return Size_; }
  static KILN_DEVICE unsigned thread_rank() { return thread_block::thread_rank() % Size_; }
  KILN_DEVICE unsigned meta_group_rank() const { return meta_rank_; }
  KILN_DEVICE unsigned meta_group_size() const { return meta_size_; }
  static KILN_DEVICE void sync() { __syncwarp(lanes_()); }

#define KILN_SHUFFLE(name_)                                                                   \
  template <class T_>                                                                         \
  static KILN_DEVICE T_ name_(T_ x_, int argument_) {                                         \
    return kiln::dialect::shuffle_words_(                                                     \
        x_, [=](auto word_) { return __##name_##_sync(lanes_(), word_, argument_, Size_); }); \
  }
  KILN_SHUFFLE(shfl)
  KILN_SHUFFLE(shfl_up)
  KILN_SHUFFLE(shfl_down)
  KILN_SHUFFLE(shfl_xor)
#undef KILN_SHUFFLE

  static KILN_DEVICE int any(int aye_) { return __any_sync(lanes_(), aye_); }
  static KILN_DEVICE int all(int aye_) { return __all_sync(lanes_(), aye_); }
  static KILN_DEVICE auto ballot(int aye_) { return by_rank_(__ballot_sync(lanes_(), aye_)); }

  template <class T_>
  static KILN_DEVICE auto match_any(T_ x_) {
    return by_rank_(__match_any_sync(lanes_(), x_));
  }
  template <class T_>
  static KILN_DEVICE auto match_all(T_ x_, int& are_equal_) {
    return by_rank_(__match_all_sync(lanes_(), x_, &are_equal_));
  }

 private:
  static KILN_DEVICE unsigned first_lane_() {
    return thread_block::thread_rank() % 32 / Size_ * Size_;
  }

  static KILN_DEVICE auto lanes_() {
    if constexpr (Size_ > 32) {
      return ~0ULL;
    } else {
      return ~0U >> (32 - Size_) << first_lane_();
    }
  }

  template <class Mask_>
  static KILN_DEVICE Mask_ by_rank_(Mask_ ayes_) {
    return (ayes_ & lanes_()) >> first_lane_();
  }

  unsigned meta_rank_, meta_size_;
};

template <unsigned Size_, class Parent_>
class thread_block_tile : public thread_block_tile<Size_> {
 public:
  explicit KILN_DEVICE thread_block_tile(const Parent_& parent_)
      : thread_block_tile<Size_>(parent_.thread_rank(), parent_.size()) {}
};

/// Any lanes of one warp of 32.
class coalesced_group : public thread_group {
 public:
  explicit KILN_DEVICE coalesced_group(unsigned lanes_, unsigned among_rank_ = 0,
                                       unsigned among_ = 1)
      : thread_group(warp_, __popc(lanes_),
                     __popc(lanes_ & below_(thread_block::thread_rank() % 32)), lanes_),
        meta_rank_(among_rank_),
        meta_size_(among_) {}

  KILN_DEVICE unsigned size() const { return static_cast<unsigned>(size_); }
  KILN_DEVICE unsigned num_threads() const { return size(); }
  KILN_DEVICE unsigned thread_rank() const { return static_cast<unsigned>(rank_); }
  KILN_DEVICE unsigned meta_group_rank() const { return meta_rank_; }
  KILN_DEVICE unsigned meta_group_size() const { return meta_size_; }

  template <class T_>
  KILN_DEVICE T_ shfl(T_ x_, unsigned from_) const {
    const int lane_ = lane_of_(from_ % size());
    return kiln::dialect::shuffle_words_(
        x_, [&](auto word_) { return __shfl_sync(mask_, word_, lane_); });
  }
  template <class T_>
  KILN_DEVICE T_ shfl_up(T_ x_, unsigned offset_) const {
    return shfl(x_, thread_rank() - (offset_ <= rank_ ? offset_ : 0));
  }
  template <class T_>
  KILN_DEVICE T_ shfl_down(T_ x_, unsigned offset_) const {
    return shfl(x_, thread_rank() + (offset_ < size_ - rank_ ? offset_ : 0));
  }

  KILN_DEVICE int any(int aye_) const { return __any_sync(mask_, aye_); }
  KILN_DEVICE int all(int aye_) const { return __all_sync(mask_, aye_); }
  KILN_DEVICE unsigned ballot(int aye_) const { return by_rank_(__ballot_sync(mask_, aye_)); }

  template <class T_>
  KILN_DEVICE unsigned match_any(T_ x_) const {
    return by_rank_(__match_any_sync(mask_, x_));
  }
  template <class T_>
  KILN_DEVICE unsigned match_all(T_ x_, int& are_equal_) const {
    return by_rank_(__match_all_sync(mask_, x_, &are_equal_));
  }

  template <class Label_>
  KILN_DEVICE coalesced_group with_label_(Label_ label_) const {
    return coalesced_group(__match_any_sync(mask_, label_));
  }

  KILN_DEVICE coalesced_group run_of_(unsigned count_) const {
    const unsigned number_ = thread_rank() / count_;
    return coalesced_group(__match_any_sync(mask_, number_), number_,
                           (size() + count_ - 1) / count_);
  }

 private:
  static KILN_DEVICE unsigned below_(unsigned lane_) { return (1U << lane_) - 1; }

  KILN_DEVICE int lane_of_(unsigned member_) const {
    return static_cast<int>(mask_ == ~0U ? member_
                                         : __fns(mask_, 0, static_cast<int>(member_) + 1));
  }

  KILN_DEVICE unsigned by_rank_(unsigned ayes_) const {
    unsigned packed_ = 0;
    for (ayes_ &= mask_; ayes_ != 0; ayes_ &= ayes_ - 1)
      packed_ |= 1U << __popc(mask_ & below_(__ffs(static_cast<int>(ayes_)) - 1));
    return packed_;
  }

  unsigned meta_rank_, meta_size_;
};

#if defined(KILN_HOST_WAVE_SIZE)
inline coalesced_group coalesced_threads(int line_ = __builtin_LINE()) {
  return coalesced_group(__activemask(line_));
}
#else
KILN_DEVICE coalesced_group coalesced_threads() { return coalesced_group(__activemask()); }
#endif

KILN_DEVICE thread_block_tile<1> this_thread() {
  return {thread_block::thread_rank(), thread_block::size()};
}

template <unsigned Size_, class Parent_>
KILN_DEVICE thread_block_tile<Size_, Parent_> tiled_partition(const Parent_& parent_) {
  return thread_block_tile<Size_, Parent_>(parent_);
}

KILN_DEVICE thread_group tiled_partition(const thread_group& /*parent*/, unsigned size_) {
  return thread_group::tile_(size_);
}

KILN_DEVICE coalesced_group tiled_partition(const coalesced_group& parent_, unsigned size_) {
  return parent_.run_of_(size_);
}

template <class Label_>
KILN_DEVICE coalesced_group labeled_partition(const coalesced_group& parent_, Label_ label_) {
  return parent_.with_label_(label_);
}

template <unsigned Size_, class Label_>
KILN_DEVICE coalesced_group labeled_partition(const thread_block_tile<Size_>& parent_,
                                              Label_ label_) {
  static_assert(Size_ <= 32, "a coalesced group lies within a warp of 32");
  return coalesced_group(parent_.match_any(label_)
                         << (thread_block::thread_rank() % 32 - parent_.thread_rank()));
}

template <class Parent_>
KILN_DEVICE coalesced_group binary_partition(const Parent_& parent_, bool label_) {
  return labeled_partition(parent_, int{label_});
}

}  // namespace cooperative_groups
