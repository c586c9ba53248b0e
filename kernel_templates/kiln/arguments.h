// The one parameter of every generated kernel.
#pragma once

#include <kiln/convert.h>

namespace kiln {

/// Addresses, scalars and run-time extents, one to a 64-bit word. With no padding to agree on, the
/// host builds the same bytes for every back end.
template <int Count>
struct Arguments {
  u64 words[Count];

  template <class T>
  KILN_DEVICE T* pointer(int word) const {
    return native::global_pointer<T>(words[word]);
  }

  template <class T>
  KILN_DEVICE T value(int word) const {
    return bit_cast<T>(static_cast<Unsigned<sizeof(T)>>(words[word]));
  }
};

}  // namespace kiln
