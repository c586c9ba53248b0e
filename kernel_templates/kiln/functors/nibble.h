// The 4-bit integers in a byte. Half 0 is the low one.
#pragma once

#include <kiln/traits.h>

namespace kiln::op {

KILN_DEVICE i8 nibble(u8 byte, i64 half) {
  return static_cast<i8>(byte >> static_cast<int>(half) * 4 & 15);
}

KILN_DEVICE i8 signed_nibble(u8 byte, i64 half) {
  return static_cast<i8>((nibble(byte, half) ^ 8) - 8);
}

}  // namespace kiln::op
