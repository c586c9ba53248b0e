// The 16-bit floats. They are for storage: arithmetic on them widens to float.
#pragma once

namespace kiln {

struct f16 {  // NOLINT(readability-identifier-naming): named like the other scalar types.
  u16 bits;

  f16() = default;
  KILN_DEVICE explicit f16(f32 value) : bits(native::round_to_float16(value)) {}
  KILN_DEVICE operator f32() const { return native::widen_float16(bits); }
};

struct bf16 {  // NOLINT(readability-identifier-naming)
  u16 bits;

  bf16() = default;
  KILN_DEVICE explicit bf16(f32 value) : bits(native::round_to_bfloat16(value)) {}
  KILN_DEVICE operator f32() const { return bit_cast<f32>(u32{bits} << 16); }
};

}  // namespace kiln

// For signature.h, where a user's macro may have taken the names above.
#define KILN_HAS_HALVES
using __kiln_f16 = kiln::f16;    // NOLINT(bugprone-reserved-identifier)
using __kiln_bf16 = kiln::bf16;  // NOLINT(bugprone-reserved-identifier)
