// Several elements that move between memory and registers together.
#pragma once

#include <kiln/convert.h>

namespace kiln {

/// Held as whole words: compilers split an array of bytes or halves into narrow accesses.
template <class T, int Width>
struct Pack {
  static constexpr int size = sizeof(T);
  static constexpr int bytes = size * Width;
  using Word = Unsigned<size == 8 ? 8 : (bytes < 4 ? bytes : 4)>;
  static constexpr int per_word = sizeof(Word) / size;

  alignas(bytes < 16 ? bytes : 16) Word words[Width / per_word];

  KILN_DEVICE T operator[](int i) const {
    return from_bits<T>(
        static_cast<Unsigned<size>>(words[i / per_word] >> (i % per_word * size * 8)));
  }

  /// The pack of `element(0)`, `element(1)` and so on.
  template <class Element>
  KILN_DEVICE static Pack from(Element element) {
    Pack pack{};
    KILN_UNROLL
    for (int i = 0; i < Width; ++i) {
      const Word bits = bit_cast<Unsigned<size>, T>(element(i));
      pack.words[i / per_word] |= static_cast<Word>(bits << (i % per_word * size * 8));
    }
    return pack;
  }
};

template <class T>
KILN_DEVICE T load_element(const T* address) {
  return from_bits<T>(*reinterpret_cast<const Unsigned<sizeof(T)>*>(address));
}

template <int Width, class T>
KILN_DEVICE Pack<T, Width> load_aligned(const T* address) {
  return *reinterpret_cast<const Pack<T, Width>*>(address);
}

template <int Width, class T>
KILN_DEVICE void store_aligned(T* address, const Pack<T, Width>& pack) {
  *reinterpret_cast<Pack<T, Width>*>(address) = pack;
}

/// Loads from any element-aligned address, touching no byte outside the pack.
///
/// Narrow elements still come as words. Whatever the address, all but four of the bytes lie in
/// whole aligned words; those four, split between the two ends, are loaded one element at a time.
template <int Width, class T>
KILN_DEVICE Pack<T, Width> load_unaligned(const T* address) {
  using Result = Pack<T, Width>;
  if constexpr (Result::size >= 4 || Result::bytes < 8) {
    return Result::from([&](int i) { return load_element(address + i); });
  } else {
    constexpr int whole = Result::bytes / 4 - 1;
    const u32 head_bytes = static_cast<u32>(0 - reinterpret_cast<u64>(address)) % 4;
    const int head = static_cast<int>(head_bytes / sizeof(T));
    const auto* bits = reinterpret_cast<const Unsigned<sizeof(T)>*>(address);
    const auto ends = Pack<Unsigned<sizeof(T)>, Result::per_word>::from(
        [&](int i) { return bits[i < head ? i : i + whole * Result::per_word]; });

    const auto shift_in = [&](u32 low, u32 high) {
      return static_cast<u32>(((u64{high} << 32 | low) << (8 * head_bytes)) >> 32);
    };
    // Rotated so that the head is in the high bytes and the tail in the low ones.
    const u32 edge =
        static_cast<u32>((u64{ends.words[0]} << 32 | ends.words[0]) >> (8 * head_bytes));
    Result pack;
    u32 previous = edge;
    KILN_UNROLL
    for (int i = 0; i <= whole; ++i) {
      const u32 next = i < whole ? reinterpret_cast<const u32*>(address + head)[i] : edge;
      pack.words[i] = shift_in(previous, next);
      previous = next;
    }
    return pack;
  }
}

}  // namespace kiln
