// The matrix instructions of one wave, and the asynchronous copies into shared memory. The host has
// a model of mma and of MFMA, written from the vendor's tables of which lane holds which
// element.
#pragma once

#include <kiln/pack.h>

namespace kiln::native {

/// Whether a wave has an instruction for e4m3 and e5m2. On sm_90 and sm_100, mma.sync only pretends
/// to. NVRTC has had it since 12.4.
#if defined(__GFX12__) || ((__CUDA_ARCH__ == 890 || __CUDA_ARCH__ / 100 == 12) && \
                           __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1204)
constexpr bool multiplies_float8 = true;
#else
constexpr bool multiplies_float8 = false;
#endif

/// How many k a lane brings to one MFMA.
#if defined(__gfx90a__)
template <class T>
constexpr int mfma_lane_k = sizeof(T) == 8 ? 1 : 4;
#else
template <class T>
constexpr int mfma_lane_k = 8 / sizeof(T);
#endif

#if defined(KILN_HOST_WAVE_SIZE)

/// Of the models. Integers wrap.
template <class Sum, class T>
void add_product(Sum& sum, T a, T b) {
  if constexpr (is_float<Sum>) {
    sum = math::fma(static_cast<Sum>(a), static_cast<Sum>(b), sum);
  } else {
    sum = static_cast<Sum>(static_cast<u32>(sum) + static_cast<u32>(a * b));
  }
}

/// Shows `use` what each lane of the wave has brought. The shuffles only hold the wave together.
template <class T, class Use>
void with_lanes(const T& own, const Use& use) {
  static thread_local T brought[1024];
  brought[threadIdx.x] = own;
  shuffle(0, 0);
  use(brought + threadIdx.x / wave_size * wave_size);
  shuffle(0, 0);
}

template <bool Transposed>
Pack<u32, 4> ldmatrix(const void* line) {
  const u32 lane = threadIdx.x % wave_size;
  Pack<u16, 8> halves;
  with_lanes(static_cast<const u16*>(line), [&](const u16* const* lines) {
    for (u32 i = 0; i < 8; ++i) {
      const u32 row = lane / 4;
      const u32 column = lane % 4 * 2 + i % 2;
      halves.values[i] =
          Transposed ? lines[i / 2 * 8 + column][row] : lines[i / 2 * 8 + row][column];
    }
  });
  return bit_cast<Pack<u32, 4>>(halves);
}

inline u32 round_to_tf32(f32 value) {
  return value != value ? 0x7fffe000 : (bit_cast<u32>(value) + 0x1000) & ~0x1fffU;
}

inline u32 permute_bytes(u32 low, u32 high, u32 nibbles) {
  const auto bytes = bit_cast<Pack<u8, 8>>(u64{high} << 32 | low);
  return bit_cast<u32>(make_pack<4>([&](int i) { return bytes.values[nibbles >> 4 * i & 7]; }));
}

template <class T, class Sum>
void mma(Sum* d, const Pack<u32, 4>& a, const Pack<u32, 2>& b) {
  constexpr u32 per_word = 4 / sizeof(T);
  struct Registers {
    Pack<T, 4 * per_word> a;
    Pack<T, 2 * per_word> b;
  };
  const u32 lane = threadIdx.x % wave_size;
  const Registers own{bit_cast<decltype(own.a)>(a), bit_cast<decltype(own.b)>(b)};
  with_lanes(own, [&](const Registers* lanes) {
    for (u32 i = 0; i < 4; ++i) {
      const u32 row = lane / 4 + i / 2 * 8;
      const u32 column = lane % 4 * 2 + i % 2;
      for (u32 k = 0; k < 8 * per_word; ++k) {
        const u32 word = k / per_word;
        add_product(d[i],
                    lanes[row % 8 * 4 + word % 4]
                        .a.values[(row / 8 + word / 4 * 2) * per_word + k % per_word],
                    lanes[column * 4 + word % 4].b.values[word / 4 * per_word + k % per_word]);
      }
    }
  });
}

inline void dmma(f64* d, const Pack<f64, 2>& a, f64 b) {
  const u32 lane = threadIdx.x % wave_size;
  with_lanes(Pack<f64, 3>{{a.values[0], a.values[1], b}}, [&](const Pack<f64, 3>* lanes) {
    for (u32 i = 0; i < 4; ++i) {
      const u32 column = lane % 4 * 2 + i % 2;
      for (u32 k = 0; k < 4; ++k)
        add_product(d[i], lanes[lane / 4 * 4 + k].values[i / 2], lanes[column * 4 + k].values[2]);
    }
  });
}

/// As AMD's lab notes on matrix cores give the 16 x 16 MFMAs: A[i][k] is item k % K of lane
/// 16 (k / K) + i, B[k][j] likewise with j, and D[i][j] is register i % 4 of lane 16 (i / 4) + j.
/// For float64 it is register i / 4 of lane 16 (i % 4) + j.
template <class Sum, class T, int K>
void mfma(Sum* d, const Pack<T, K>& a, const Pack<T, K>& b) {
  const u32 lane = threadIdx.x % wave_size;
  with_lanes(Pack<Pack<T, K>, 2>{{a, b}}, [&](const auto* lanes) {
    const u32 j = lane % 16;
    for (u32 item = 0; item < 4; ++item) {
      const u32 i = is_same<T, f64> ? item * 4 + lane / 16 : lane / 16 * 4 + item;
      for (u32 k = 0; k < 4 * K; ++k) {
        add_product(d[item], lanes[16 * (k / K) + i].values[0].values[k % K],
                    lanes[16 * (k / K) + j].values[1].values[k % K]);
      }
    }
  });
}

#elif __CUDA_ARCH__ >= 800

KILN_DEVICE u32 shared_address(const void* address) {
  return static_cast<u32>(__cvta_generic_to_shared(address));
}

/// Four 8 x 8 matrices of 16-bit elements. Each lane names one of their 32 lines.
template <bool Transposed>
KILN_DEVICE Pack<u32, 4> ldmatrix(const void* line) {
  Pack<u32, 4> words;
#define KILN_LOAD(how)                                                                   \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" how ".shared.b16 {%0, %1, %2, %3}, [%4];" \
               : "=r"(words.values[0]), "=r"(words.values[1]), "=r"(words.values[2]),    \
                 "=r"(words.values[3])                                                   \
               : "r"(shared_address(line))                                               \
               : "memory")
  if constexpr (Transposed) KILN_LOAD(".trans");
  if constexpr (!Transposed) KILN_LOAD("");
#undef KILN_LOAD
  return words;
}

KILN_DEVICE u32 round_to_tf32(f32 value) {
  u32 bits;
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(value));
  return bits;
}

/// Each nibble picks a byte of the result from the eight of the two words.
KILN_DEVICE u32 permute_bytes(u32 low, u32 high, u32 nibbles) {
  return __byte_perm(low, high, nibbles);
}

/// Adds to 16 x 8 accumulators `d`, over 8 words of k. f32 stands for TF32.
template <class T, class Sum>
KILN_DEVICE void mma(Sum* d, const Pack<u32, 4>& a, const Pack<u32, 2>& b) {
#define KILN_MMA(shape, sum, type, d, kind)                                              \
  asm volatile("mma.sync.aligned." shape ".row.col." sum "." type "." type "." sum       \
               " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"        \
               : kind(d[0]), kind(d[1]), kind(d[2]), kind(d[3])                          \
               : "r"(a.values[0]), "r"(a.values[1]), "r"(a.values[2]), "r"(a.values[3]), \
                 "r"(b.values[0]), "r"(b.values[1]))
  if constexpr (is_same<T, f16>) KILN_MMA("m16n8k16", "f32", "f16", d, "+f");
  if constexpr (is_same<T, bf16>) KILN_MMA("m16n8k16", "f32", "bf16", d, "+f");
  if constexpr (is_same<T, f32>) KILN_MMA("m16n8k8", "f32", "tf32", d, "+f");
  if constexpr (is_same<T, i8>) KILN_MMA("m16n8k32", "s32", "s8", d, "+r");
  if constexpr (is_float8<T>) {
    // Ada's keeps only some 13 bits of its sums, so it is given no earlier sum to add to.
    f32 part[4] = {};
    if constexpr (is_same<T, e4m3>) KILN_MMA("m16n8k32", "f32", "e4m3", part, "+f");
    if constexpr (is_same<T, e5m2>) KILN_MMA("m16n8k32", "f32", "e5m2", part, "+f");
    KILN_UNROLL
    for (int i = 0; i < 4; ++i) d[i] += part[i];
  }
#undef KILN_MMA
}

/// The same for float64, over a k of 4. Hopper runs the older 8 x 8 instruction at half its rate.
KILN_DEVICE void dmma(f64* d, const Pack<f64, 2>& a, f64 b) {
#if __CUDA_ARCH__ >= 900
  asm volatile(
      "mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, "
      "{%0, %1, %2, %3};"
      : "+d"(d[0]), "+d"(d[1]), "+d"(d[2]), "+d"(d[3])
      : "d"(a.values[0]), "d"(a.values[1]), "d"(b));
#else
  KILN_UNROLL
  for (int i = 0; i < 2; ++i)
    asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
                 : "+d"(d[2 * i]), "+d"(d[2 * i + 1])
                 : "d"(a.values[i]), "d"(b));
#endif
}

#elif defined(__GFX9__)

/// Adds to 16 x 16 accumulators `d`, over four times the k that a lane brings.
template <class Sum, class T>
KILN_DEVICE void mfma(Sum* d, const Pack<T, mfma_lane_k<T>>& a, const Pack<T, mfma_lane_k<T>>& b) {
  using Halves = _Float16 __attribute__((ext_vector_type(4)));
  using Shorts = i16 __attribute__((ext_vector_type(4)));
  using Sums = Sum __attribute__((ext_vector_type(4)));
  Sums all = {d[0], d[1], d[2], d[3]};
#define KILN_MFMA(name, Operand) \
  all = __builtin_amdgcn_mfma_##name(bit_cast<Operand>(a), bit_cast<Operand>(b), all, 0, 0, 0)
  if constexpr (is_same<T, f16>) KILN_MFMA(f32_16x16x16f16, Halves);
  if constexpr (is_same<T, bf16>) KILN_MFMA(f32_16x16x16bf16_1k, Shorts);
  if constexpr (is_same<T, f64>) KILN_MFMA(f64_16x16x4f64, f64);
  if constexpr (is_same<T, i8> && sizeof(a) == 4) KILN_MFMA(i32_16x16x16i8, i32);
  if constexpr (is_same<T, i8> && sizeof(a) == 8) KILN_MFMA(i32_16x16x32_i8, i64);
#undef KILN_MFMA
  KILN_UNROLL
  for (int i = 0; i < 4; ++i) d[i] = all[i];
}

#elif defined(__GFX11__) || defined(__GFX12__)

// As AMD's matrix instruction calculator gives V_WMMA_F32_16X16X16_F16 in a wave of 32. Lanes i and
// i + 16 have row i of A and column i of B: on RDNA 3 each has all of its k, and on RDNA 4 half.
// Lanes j and j + 16 have column j of D: on RDNA 3 its even and its odd rows, and on RDNA 4 its
// first and its last eight.
#if defined(__GFX11__)
constexpr int wmma_lane_k = 16;
constexpr bool wmma_interleaves_rows = true;
#define KILN_WMMA(sum, type) __builtin_amdgcn_wmma_##sum##_16x16x16_##type##_w32
#else
constexpr int wmma_lane_k = 8;
constexpr bool wmma_interleaves_rows = false;
#define KILN_WMMA(sum, type) __builtin_amdgcn_wmma_##sum##_16x16x16_##type##_w32_gfx12
#endif

/// Adds to 16 x 16 accumulators `d`, over a k of 16.
template <class Sum, class T>
KILN_DEVICE void wmma(Sum* d, const Pack<T, wmma_lane_k>& a, const Pack<T, wmma_lane_k>& b) {
  using Halves = _Float16 __attribute__((ext_vector_type(wmma_lane_k)));
  using Shorts = i16 __attribute__((ext_vector_type(wmma_lane_k)));
  using Bytes = i32 __attribute__((ext_vector_type(wmma_lane_k / 4)));
  using Sums = Sum __attribute__((ext_vector_type(8)));
  Sums all = {d[0], d[1], d[2], d[3], d[4], d[5], d[6], d[7]};
  if constexpr (is_same<T, f16>)
    all = KILN_WMMA(f32, f16)(bit_cast<Halves>(a), bit_cast<Halves>(b), all);
  if constexpr (is_same<T, bf16>)
    all = KILN_WMMA(f32, bf16)(bit_cast<Shorts>(a), bit_cast<Shorts>(b), all);
  // Both are signed, and the sums wrap.
  if constexpr (is_same<T, i8>)
    all = KILN_WMMA(i32, iu8)(true, bit_cast<Bytes>(a), true, bit_cast<Bytes>(b), all, false);
#if defined(__GFX12__)
  if constexpr (is_same<T, e4m3>)
    all = KILN_WMMA(f32, fp8_fp8)(bit_cast<Bytes>(a), bit_cast<Bytes>(b), all);
  if constexpr (is_same<T, e5m2>)
    all = KILN_WMMA(f32, bf8_bf8)(bit_cast<Bytes>(a), bit_cast<Bytes>(b), all);
#endif
  KILN_UNROLL
  for (int i = 0; i < 8; ++i) d[i] = all[i];
}
#undef KILN_WMMA

#endif

/// Two of a word's four float8, as float16. Which two are each `half` depends on the target.
template <class T>
KILN_DEVICE u32 widen_float8_pair(u32 word, int half) {
  const u32 high_bytes = (half == 0 ? word << 8 : word) & 0xff00ff00;
  if constexpr (is_same<T, e5m2>) return high_bytes;
  u32 pair;
#if __CUDA_ARCH__ >= 890
  u16 halves[2];
  asm("mov.b32 {%0, %1}, %2;" : "=h"(halves[0]), "=h"(halves[1]) : "r"(word));
  asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(pair) : "h"(halves[half]));
#else
  // As in widen_e4m3. Only a NaN carries into the sign's place, and so fills the exponent.
  const u32 sizes = high_bytes & 0x7f007f00;
  pair = (high_bytes & 0x80008000) | (sizes | ((sizes + 0x01000100) & 0x80008000)) >> 1;
#if defined(__CUDA_ARCH__)
  asm("mul.rn.f16x2 %0, %0, %1;" : "+r"(pair) : "r"(0x5c005c00));  // By 256.
#elif defined(__HIPCC_RTC__)
  using Halves = _Float16 __attribute__((ext_vector_type(2)));
  pair = bit_cast<u32>(bit_cast<Halves>(pair) * _Float16{256});
#else
  const auto halves = bit_cast<Pack<f16, 2>>(pair);
  pair = bit_cast<u32>(make_pack<2>([&](int i) { return f16(halves.values[i] * 256); }));
#endif
#endif
  return pair;
}

/// One load from global memory, of a pack that is aligned only as its elements are. NVIDIA has
/// none.
template <int Bytes>
KILN_DEVICE Words<Bytes> load_anywhere(const void* address) {
  Words<Bytes> words;
#if defined(__HIPCC_RTC__)
  // As anything but a vector, the pack is split into loads that overlap.
  if constexpr (Bytes > 4) {
    using Vector = u32 __attribute__((ext_vector_type(Bytes / 4), aligned(1)));
    const Vector vector = *static_cast<const Vector*>(address);
    KILN_UNROLL
    for (int i = 0; i < Bytes / 4; ++i) words.values[i] = vector[i];
    return words;
  }
#endif
  copy_bytes(&words, address, Bytes);
  return words;
}

/// A scheduling barrier binds only the last pass of AMD's compiler. This binds the earlier ones: a
/// value is computed before it, and used only after it.
template <class T>
KILN_DEVICE void pin([[maybe_unused]] T& value) {
#if defined(__HIPCC_RTC__)
  if constexpr (sizeof(T) >= 4) {
    asm volatile("" : "+v"(value));
  } else {
    u32 word = value;
    asm volatile("" : "+v"(word));
    value = static_cast<T>(word);
  }
#endif
}

// cp.async, from global to shared memory. A copy takes `count` elements and fills its pack with
// zeros. They are awaited in the groups that async_copy_commit_group() makes.
#if __CUDA_ARCH__ >= 800

/// Whether a copy of this size bypasses the registers, so that the thread does not wait for it.
template <int Bytes>
constexpr bool has_async_copy = Bytes >= 4;

template <int Width, class T>
KILN_DEVICE void async_copy(T* to, const T* from, int count) {
#define KILN_COPY(level)                                                                         \
  asm volatile("cp.async." level ".shared.global [%0], [%1], %2, %3;" ::"r"(shared_address(to)), \
               "l"(__cvta_generic_to_global(from)), "n"(Width * sizeof(T)),                      \
               "r"(count * static_cast<int>(sizeof(T))))
  if constexpr (Width * sizeof(T) < 16) {
    KILN_COPY("ca");
  } else {
    KILN_COPY("cg.L2::128B");
  }
#undef KILN_COPY
}
KILN_DEVICE void async_copy_commit_group() { asm volatile("cp.async.commit_group;" ::: "memory"); }
template <int Pending>
KILN_DEVICE void async_copy_wait_group() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

#else

template <int Bytes>
constexpr bool has_async_copy = false;
template <int Width, class T>
KILN_DEVICE void async_copy(T* to, const T* from, int count) {
  store_aligned(to, make_pack<Width>([&](int i) { return i < count ? from[i] : T{}; }));
}
KILN_DEVICE void async_copy_commit_group() {}
template <int Pending>
KILN_DEVICE void async_copy_wait_group() {}

#endif

}  // namespace kiln::native
