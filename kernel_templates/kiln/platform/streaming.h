// For a kernel that streams an operand from global memory straight into registers.
#pragma once

#include <kiln/pack.h>

namespace kiln::native {

#if defined(KILN_HOST_WAVE_SIZE) || defined(__HIPCC_RTC__)

template <int Bytes>
KILN_DEVICE Pack<u32, (Bytes + 3) / 4> load_read_only(const u8* address) {
  const auto words = bit_cast<Words<Bytes>>(load_aligned<Bytes>(address));
  return make_pack<(Bytes + 3) / 4>([&](int i) -> u32 { return words.values[i]; });
}

KILN_DEVICE void await_load(u32& /*word*/) {}
template <class T>
KILN_DEVICE T computed_once(T value) {
  return value;
}

KILN_DEVICE void sync_lanes() { shuffle(0, 0); }

KILN_DEVICE bool in_all_lanes(bool holds) {
  u32 all = holds ? 1 : 0;
  KILN_UNROLL
  for (int mask = 1; mask < wave_size; mask *= 2) all &= shuffle_xor(all, mask);
  return all != 0;
}

#else

/// Aligned bytes that the kernel does not write. Even one byte fills a word, so that no instruction
/// waits for the load just to widen it.
template <int Bytes>
KILN_DEVICE Pack<u32, (Bytes + 3) / 4> load_read_only(const u8* address) {
  Pack<u32, (Bytes + 3) / 4> pack;
  u32* w = pack.values;
  // ptxas would move a weak load down past the copies that follow it.
#if __CUDA_ARCH__ >= 800
#define KILN_ORDER ".relaxed.cta"
#else
#define KILN_ORDER ""
#endif
#define KILN_LOAD(what, ...)                      \
  asm volatile("ld" KILN_ORDER ".global" what ";" \
               : __VA_ARGS__                      \
               : "l"(__cvta_generic_to_global(address)))
  if constexpr (Bytes == 1) KILN_LOAD(".u8 %0, [%1]", "=r"(w[0]));
  if constexpr (Bytes == 2) KILN_LOAD(".u16 %0, [%1]", "=r"(w[0]));
  if constexpr (Bytes == 4) KILN_LOAD(".u32 %0, [%1]", "=r"(w[0]));
  if constexpr (Bytes == 8) KILN_LOAD(".v2.u32 {%0, %1}, [%2]", "=r"(w[0]), "=r"(w[1]));
  if constexpr (Bytes == 16)
    KILN_LOAD(".v4.u32 {%0, %1, %2, %3}, [%4]", "=r"(w[0]), "=r"(w[1]), "=r"(w[2]), "=r"(w[3]));
#undef KILN_LOAD
#undef KILN_ORDER
  return pack;
}

/// Waits here for the load of a word, in a block of one dimension. ptxas counts all loads together,
/// so a loop that had to wait for one from before it would wait for its own latest too.
KILN_DEVICE void await_load(u32& word) {
  asm volatile("xor.b32 %0, %0, %1;" : "+r"(word) : "r"(threadIdx.y));
}

/// The compiler keeps it in a register, and does not compute it again in each turn of a loop.
template <class T>
KILN_DEVICE T computed_once(T value) {
  return map_words(value, [](u32 word) KILN_INLINE {
    asm volatile("" : "+r"(word));
    return word;
  });
}

/// The whole wave must make these calls.
KILN_DEVICE void sync_lanes() { __syncwarp(); }
KILN_DEVICE bool in_all_lanes(bool holds) { return __all_sync(0xffffffff, holds); }

#endif

}  // namespace kiln::native
