// The half and its pair. See common.h.

struct alignas(2) KILN_RAW {
  unsigned short x;
};

struct alignas(4) KILN_RAW_PAIR {
  unsigned short x, y;
};

struct alignas(2) KILN_HALF {
  using Format_ = kiln::dialect::KILN_FORMAT;

  unsigned short bits_;

  KILN_HALF() = default;
  constexpr KILN_DEVICE KILN_HALF(const KILN_RAW& raw_) : bits_(raw_.x) {}
  KILN_DEVICE KILN_HALF(float x_) : bits_(Format_::narrow_(x_)) {}
  template <class T_, class = kiln::dialect::Real_<T_>>
  KILN_DEVICE KILN_HALF(T_ x_)
      : bits_(kiln::dialect::round_to_half_<Format_>(kiln::dialect::rn_, +x_)) {}
  /// From the other format.
  template <class Other_, class From_ = typename Other_::Format_>
  explicit KILN_DEVICE KILN_HALF(const Other_& x_) : KILN_HALF(From_::widen_(x_.bits_)) {}

  // Volatile memory is read and written through the raw type.
  KILN_DEVICE operator KILN_RAW() const volatile { return {bits_}; }
  KILN_DEVICE operator KILN_RAW() const { return {bits_}; }
  KILN_BUILTIN KILN_HALF& operator=(const KILN_RAW& raw_) { return *this = KILN_HALF(raw_); }
  KILN_BUILTIN void operator=(const KILN_RAW& raw_) volatile { bits_ = raw_.x; }

  KILN_DEVICE operator float() const { return Format_::widen_(bits_); }
  constexpr KILN_DEVICE operator bool() const { return (bits_ & 0x7fff) != 0; }
#define KILN_TO(Integer_)                                                                          \
  KILN_DEVICE operator Integer_() const {                                                          \
    return kiln::dialect::round_to_integer_<Integer_>(kiln::dialect::rz_, Format_::widen_(bits_)); \
  }
  // clang-format off
  KILN_TO(char) KILN_TO(signed char) KILN_TO(unsigned char) KILN_TO(short) KILN_TO(unsigned short)
  KILN_TO(int) KILN_TO(unsigned) KILN_TO(long) KILN_TO(unsigned long) KILN_TO(long long)
  KILN_TO(unsigned long long)
#undef KILN_TO
};
// clang-format on

struct alignas(4) KILN_PAIR {
  KILN_HALF x, y;

  KILN_PAIR() = default;
  constexpr KILN_DEVICE KILN_PAIR(const KILN_HALF& x_, const KILN_HALF& y_) : x(x_), y(y_) {}
  KILN_DEVICE KILN_PAIR(const KILN_RAW_PAIR& raw_) : x(KILN_RAW{raw_.x}), y(KILN_RAW{raw_.y}) {}
  KILN_DEVICE operator KILN_RAW_PAIR() const { return {x.bits_, y.bits_}; }
};

namespace kiln::dialect {

KILN_DEVICE unsigned short bits_of_(KILN_HALF x_) { return x_.bits_; }
KILN_DEVICE unsigned bits_of_(KILN_PAIR x_) { return same_bits_<unsigned>(x_); }

}  // namespace kiln::dialect
