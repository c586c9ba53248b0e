// A prologue's inputs, read a patch at a time. A patch is a few n by a few k of the weights, and
// both counts are powers of two. So each bit of an index within it has a stride of its own, and
// that describes rows and columns, groups that share a scale, and interleaved packings alike.
#pragma once

#include <kiln/contract/prologue.h>
#include <kiln/layout.h>
#include <kiln/platform/matrix.h>
#include <kiln/platform/streaming.h>

namespace kiln {

/// What each bit of an index adds to its element's number, among those that a patch holds. It is 0
/// where elements repeat.
template <int... Places>
struct BitPlaces {
  KILN_DEVICE static constexpr int of([[maybe_unused]] int index) {
    int place = 0;
    [[maybe_unused]] int bit = 0;
    ((place += (index >> bit++ & 1) * Places), ...);
    return place;
  }
};

/// Where a patch's lines lie: runs of adjacent elements. Each bit of a line's number has a stride.
template <class Index, class LayoutN, class LayoutK, int LineBits>
struct PatchLayout {
  static constexpr int lines = 1 << LineBits;

  Index origin;
  /// From a patch's number along the batch and n, and along k.
  LayoutN n;
  LayoutK k;
  Index strides[LineBits > 0 ? LineBits : 1];

  KILN_DEVICE Index corner(Index patch_n, Index patch_k) const {
    return origin + n.offset(patch_n) + k.offset(patch_k);
  }

  KILN_DEVICE Index offset(int line) const {
    Index sum = 0;
    KILN_UNROLL
    for (int bit = 0; bit < LineBits; ++bit) sum += (line >> bit & 1) * strides[bit];
    return sum;
  }
};

/// Elements of `Bits` each, in lines of `Width`. The layout counts bytes for 4-bit ones, unless
/// each is a line of its own. With `Copies`, a patch comes by way of shared memory.
template <class T, int Bits, class Places, int Width, bool Aligned, bool Copies, class Layout>
struct PatchInput {
  static constexpr int line_bytes = (Width * Bits + 7) / 8;
  static constexpr bool has_lone_nibbles = Width * Bits < 8;
  static constexpr bool copies = Copies;
  static constexpr int lines = Layout::lines;
  using Line = Pack<u32, (line_bytes + 3) / 4>;

  /// Nothing is done to what was loaded until an element is asked for, so nothing waits earlier.
  struct Patch {
    Line lines[Layout::lines];
    /// Of a lone nibble in its byte.
    u32 shifts[has_lone_nibbles ? Layout::lines : 1];

    KILN_DEVICE void await() {
      KILN_UNROLL
      for (Line& line : lines) {
        KILN_UNROLL
        for (u32& word : line.values) native::await_load(word);
      }
    }

    KILN_DEVICE auto operator[](int index) const {
      const int line = Places::of(index) / Width;
      const int bit = Places::of(index) % Width * Bits;
      const u32* word = lines[line].values + bit / 32;
      if constexpr (has_lone_nibbles) {
        return Field<T, Bits>{*word >> shifts[line], 0};
      } else if constexpr (is_same<T, i8> || is_same<T, u8>) {
        return Field<T, Bits>{*word, bit % 32};
      } else if constexpr (is_same<T, e4m3>) {
        return PairedFloat8{static_cast<u16>(*word >> bit % 32 / 16 * 16), bit / 8 % 2};
      } else if constexpr (Bits == 64) {
        return bit_cast<T>(u64{word[1]} << 32 | word[0]);
      } else {
        return bit_cast<T>(static_cast<Unsigned<sizeof(T)>>(*word >> bit % 32));
      }
    }
  };

  const T* data;
  Layout layout;

  template <class Index>
  KILN_DEVICE Patch open(Index patch_n, Index patch_k) const {
    Patch patch;
    KILN_UNROLL
    for (int line = 0; line < Layout::lines; ++line) {
      const Index offset = layout.corner(patch_n, patch_k) + layout.offset(line);
      patch.lines[line] = load(data + (has_lone_nibbles ? offset >> 1 : offset));
      if constexpr (has_lone_nibbles) patch.shifts[line] = (offset & 1) * 4;
    }
    return patch;
  }

 private:
  KILN_DEVICE static Line load(const T* element) {
    const auto* address = reinterpret_cast<const u8*>(element);
    if constexpr (Aligned) return native::load_read_only<line_bytes>(address);
    const auto words = bit_cast<Words<line_bytes>>(load_unaligned<line_bytes>(address));
    return make_pack<(line_bytes + 3) / 4>([&](int i) -> u32 { return words.values[i]; });
  }
};

/// An input that is in no memory: its elements are its offsets.
template <class Places, class Layout>
struct PatchIota {
  struct Patch {
    i64 corner;
    Layout layout;

    KILN_DEVICE void await() {}
    KILN_DEVICE i64 operator[](int index) const {
      return corner + layout.offset(Places::of(index));
    }
  };

  Layout layout;

  template <class Index>
  KILN_DEVICE Patch open(Index patch_n, Index patch_k) const {
    return {layout.corner(patch_n, patch_k), layout};
  }
};

/// A prologue's inputs, or a patch of each.
template <class... Items>
struct Each {
  KILN_DEVICE void await() {}

  template <class Use, class... Earlier>
  KILN_DEVICE auto pass_to(const Use& use, const Earlier&... earlier) const {
    return use(earlier...);
  }
};
template <class First, class... Rest>
struct Each<First, Rest...> {
  First first;
  Each<Rest...> rest;

  KILN_DEVICE void await() {
    first.await();
    rest.await();
  }

  template <class Use, class... Earlier>
  KILN_DEVICE auto pass_to(const Use& use, const Earlier&... earlier) const {
    return rest.pass_to(use, earlier..., first);
  }
};

KILN_DEVICE Each<> each_of() { return {}; }
template <class First, class... Rest>
KILN_DEVICE Each<First, Rest...> each_of(const First& first, const Rest&... rest) {
  return {first, each_of(rest...)};
}

/// An operand that is a function of its inputs' elements. The first input is the largest.
template <class Function, class First, class... Rest>
struct ComputedOperand {
  using Largest = First;
  using Patch = Each<typename First::Patch, typename Rest::Patch...>;

  Function function;
  First largest;
  Each<Rest...> others;

  /// If the largest input is copied, its part is left for the caller to fill.
  template <class Index>
  KILN_DEVICE Patch open(Index patch_n, Index patch_k) const {
    Patch patch = {};
    if constexpr (!First::copies) patch.first = largest.open(patch_n, patch_k);
    patch.rest = others.pass_to(
        [&](const auto&... input) KILN_INLINE { return each_of(input.open(patch_n, patch_k)...); });
    return patch;
  }

  /// `index` counts along k first.
  KILN_DEVICE auto element(const Patch& patch, int index) const {
    return patch.pass_to([&](const auto&... part) KILN_INLINE { return function(part[index]...); });
  }
};

template <class Function, class First, class... Rest>
KILN_DEVICE ComputedOperand<Function, First, Rest...> computed(const Function& function,
                                                               const First& first,
                                                               const Rest&... rest) {
  return {function, first, each_of(rest...)};
}

}  // namespace kiln
