// What a kernel may assume on every back end: the CUDA dialect (__global__, __shared__, threadIdx,
// __syncthreads), fixed-width and narrow float types, waves, and the mathematics. This header and
// its folder are the only device code that tells CUDA from HIP from the host.
#pragma once

namespace kiln {

using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using f32 = float;
using f64 = double;

}  // namespace kiln

#include <kiln/platform/macros.h>

// Each of these defines kiln::wave_size and namespace kiln::native.
#if defined(KILN_HOST_WAVE_SIZE)
#include <kiln/platform/host.h>
#elif defined(__HIPCC_RTC__)
#include <kiln/platform/hip.h>
#else
#include <kiln/platform/cuda.h>
#endif

#include <kiln/platform/float8.h>
#include <kiln/platform/half.h>
#include <kiln/platform/math.h>

namespace kiln {

/// What a kernel may declare __shared__ on every target. It is NVIDIA's limit.
constexpr int most_static_shared_bytes = 48 << 10;

/// The launch's dynamic shared memory, aligned to 16 bytes.
template <class T>
KILN_DEVICE T* dynamic_shared() {
  return static_cast<T*>(native::dynamic_shared());
}

/// This thread's place in its wave.
KILN_DEVICE int lane_index() {
  const u32 thread = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
  return static_cast<int>(thread % wave_size);
}

/// Passes each 32-bit word of any `value` through `move`, since lanes exchange words.
template <class T, class Move>
KILN_DEVICE T map_words(T value, Move move) {
  u32 words[(sizeof(T) + 3) / 4] = {};
  native::copy_bytes(words, &value, sizeof(T));
  KILN_UNROLL
  for (u32& word : words) word = move(word);
  native::copy_bytes(&value, words, sizeof(T));
  return value;
}

/// The `value` that `lane` passed. Every running lane of the wave must make the call.
template <class T>
KILN_DEVICE T shuffle(T value, int lane) {
  return map_words(value, [lane](u32 word) KILN_INLINE { return native::shuffle(word, lane); });
}

/// The `value` of the lane whose index differs from ours in the bits of `mask`.
template <class T>
KILN_DEVICE T shuffle_xor(T value, int mask) {
  return shuffle(value, lane_index() ^ mask);
}

}  // namespace kiln
