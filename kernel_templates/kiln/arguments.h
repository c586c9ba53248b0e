// The one parameter of every generated kernel.
#pragma once

#include <kiln/convert.h>

namespace kiln {

/// Addresses, scalars and run-time extents, one to a 64-bit word. With no padding to agree on, the
/// host builds the same bytes for every back end.
template <int Count>
struct Arguments {
  /// An address stays a pointer throughout. NVRTC then knows that it is global, and does not need
  /// the conversion from an integer, on which version 13.0 can loop for ever.
  union Word {
    u64 bits;
    native::GlobalAddress address;
  };
  Word words[Count];

  template <class T>
  KILN_DEVICE T* pointer(int word) const {
    return static_cast<T*>(native::to_generic(words[word].address));
  }

  template <class T>
  KILN_DEVICE T value(int word) const {
    return bit_cast<T>(static_cast<Unsigned<sizeof(T)>>(words[word].bits));
  }
};

/// For one launch of several problems that are alike. Each has a row of the grid.
template <int Count, int Siblings>
struct SiblingArguments {
  Arguments<Count> each[Siblings];

  KILN_DEVICE const Arguments<Count>& own() const { return each[blockIdx.y]; }
};

}  // namespace kiln
