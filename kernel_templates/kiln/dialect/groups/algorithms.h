// <cooperative_groups/reduce.h> and <cooperative_groups/scan.h>, for tiles and coalesced groups.
#pragma once

#include <kiln/dialect/groups/groups.h>

namespace cooperative_groups {

#define KILN_OPERATOR(name_, ...)                                         \
  template <class T_>                                                     \
  struct name_ {                                                          \
    KILN_DEVICE T_ operator()(T_ a_, T_ b_) const { return __VA_ARGS__; } \
  };
KILN_OPERATOR(plus, a_ + b_)
KILN_OPERATOR(less, b_ < a_ ? b_ : a_)
KILN_OPERATOR(greater, a_ < b_ ? b_ : a_)
KILN_OPERATOR(bit_and, (a_ & b_))
KILN_OPERATOR(bit_or, a_ | b_)
KILN_OPERATOR(bit_xor, a_ ^ b_)
#undef KILN_OPERATOR

template <class Group_, class T_, class Combine_ = plus<T_>>
KILN_DEVICE T_ inclusive_scan(const Group_& group_, T_ x_, Combine_ combine_ = {}) {
  for (unsigned offset_ = 1; offset_ < group_.size(); offset_ *= 2) {
    const T_ earlier_ = group_.shfl_up(x_, offset_);
    if (group_.thread_rank() >= offset_) x_ = combine_(earlier_, x_);
  }
  return x_;
}

/// The first thread gets `T_()`.
template <class Group_, class T_, class Combine_ = plus<T_>>
KILN_DEVICE T_ exclusive_scan(const Group_& group_, T_ x_, Combine_ combine_ = {}) {
  const T_ earlier_ = group_.shfl_up(cooperative_groups::inclusive_scan(group_, x_, combine_), 1);
  return group_.thread_rank() == 0 ? T_() : earlier_;
}

template <unsigned Size_, class T_, class Combine_>
KILN_DEVICE T_ reduce(const thread_block_tile<Size_>& tile_, T_ x_, Combine_ combine_) {
  KILN_UNROLL
  for (int bit_ = Size_ / 2; bit_ > 0; bit_ /= 2) x_ = combine_(x_, tile_.shfl_xor(x_, bit_));
  return x_;
}

template <class T_, class Combine_>
KILN_DEVICE T_ reduce(const coalesced_group& group_, T_ x_, Combine_ combine_) {
  return group_.shfl(cooperative_groups::inclusive_scan(group_, x_, combine_), group_.size() - 1);
}

}  // namespace cooperative_groups
