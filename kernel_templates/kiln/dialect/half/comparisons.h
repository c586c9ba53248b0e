// Comparisons. Those whose names end in u are true of a NaN. See common.h.

#define KILN_COMPARISON(name_, both_, ...)                                            \
  KILN_BUILTIN bool name_(KILN_HALF first_, KILN_HALF second_) {                      \
    const float a_ = first_, b_ = second_;                                            \
    return __VA_ARGS__;                                                               \
  }                                                                                   \
  KILN_BUILTIN unsigned name_##2_mask(KILN_PAIR a_, KILN_PAIR b_) {                   \
    return (name_(a_.x, b_.x) ? 0xffffU : 0) | (name_(a_.y, b_.y) ? 0xffff0000U : 0); \
  }                                                                                   \
  KILN_BUILTIN KILN_PAIR name_##2(KILN_PAIR a_, KILN_PAIR b_) {                       \
    return kiln::dialect::same_bits_<KILN_PAIR>(name_##2_mask(a_, b_) &               \
                                                KILN_HALF::Format_::one_ * 0x10001);  \
  }                                                                                   \
  KILN_BUILTIN bool both_(KILN_PAIR a_, KILN_PAIR b_) { return name_##2_mask(a_, b_) == ~0U; }

KILN_COMPARISON(__heq, __hbeq2, a_ == b_)
KILN_COMPARISON(__hne, __hbne2, a_ < b_ || b_ < a_)
KILN_COMPARISON(__hlt, __hblt2, a_ < b_)
KILN_COMPARISON(__hle, __hble2, a_ <= b_)
KILN_COMPARISON(__hgt, __hbgt2, a_ > b_)
KILN_COMPARISON(__hge, __hbge2, a_ >= b_)
KILN_COMPARISON(__hequ, __hbequ2, !(a_ < b_ || b_ < a_))
KILN_COMPARISON(__hneu, __hbneu2, a_ != b_)
KILN_COMPARISON(__hltu, __hbltu2, !(a_ >= b_))
KILN_COMPARISON(__hleu, __hbleu2, !(a_ > b_))
KILN_COMPARISON(__hgtu, __hbgtu2, !(a_ <= b_))
KILN_COMPARISON(__hgeu, __hbgeu2, !(a_ < b_))
#undef KILN_COMPARISON

#define KILN_OPERATOR(sign_, name_, both_)                                               \
  KILN_BUILTIN bool operator sign_(KILN_HALF a_, KILN_HALF b_) { return name_(a_, b_); } \
  KILN_BUILTIN bool operator sign_(KILN_PAIR a_, KILN_PAIR b_) { return both_(a_, b_); }
KILN_OPERATOR(==, __heq, __hbeq2)
KILN_OPERATOR(!=, __hneu, __hbneu2)
KILN_OPERATOR(<, __hlt, __hblt2)
KILN_OPERATOR(<=, __hle, __hble2)
KILN_OPERATOR(>, __hgt, __hbgt2)
KILN_OPERATOR(>=, __hge, __hbge2)
#undef KILN_OPERATOR

KILN_BUILTIN bool __hisnan(KILN_HALF a_) { return __hneu(a_, a_); }
KILN_BUILTIN KILN_PAIR __hisnan2(KILN_PAIR a_) { return __hneu2(a_, a_); }
KILN_BUILTIN int __hisinf(KILN_HALF a_) {
  constexpr unsigned infinity_ = KILN_HALF::Format_::infinity_;
  return int{a_.bits_ == infinity_} - int{a_.bits_ == (infinity_ | 0x8000)};
}
