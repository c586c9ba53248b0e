// Batches of tiny matrices. A block copies many whole matrices of A and B to shared memory, as they
// lie. A thread then takes a small tile of one product, and sums in the order of k. The
// accumulators go back through the same memory, so that the epilogue sees one stretch of the
// result.
#pragma once

#include <kiln/contract/epilogue.h>
#include <kiln/contract/warp_tile.h>
#include <kiln/grid.h>

namespace kiln {

/// A block's matrices of one operand. A line runs along k if they are `KMajor`, and else along mn.
/// They are copied in packs of `Width`, which run on into the next line only if no line is padded.
/// A thread has `Count` of a matrix's mn, and reads `Vector` elements of a line at a time.
template <class T, class Index, class Batch, int Width, bool KMajor, int Count, int Vector>
struct MatrixStack {
  using Element = T;
  static constexpr int count = Count;
  static constexpr int adjacent = KMajor ? 1 : Vector;
  static constexpr int k_step = KMajor ? Vector : 1;

  const T* data;
  Batch batch;
  Index line_stride, element_stride;
  /// Of a line, and of a matrix.
  Extent<i32> length, lines;
  /// In shared memory.
  i32 line_pitch, matrix_pitch;

  template <int Threads>
  KILN_DEVICE void copy(T* stack, Index first, i32 matrices) const {
    const i32 end = matrices * lines.size * length.size;
    for (i32 at = threadIdx.x * Width; at < end; at += Threads * Width) {
      const i32 of_all = length.divide(at);
      const i32 along = at - of_all * length.size;
      const i32 matrix = lines.divide(of_all);
      const i32 line = of_all - matrix * lines.size;
      const T* from =
          data + (batch.offset(first + matrix) + line * line_stride + along * element_stride);
      T* to = stack + (matrix * matrix_pitch + line * line_pitch + along);
      if constexpr (native::has_async_copy<Width * sizeof(T)>) {
        native::async_copy<Width>(to, from, least(end - at, Width));
      } else if (end - at >= Width) {
        store_aligned(to, load_aligned<Width>(from));
      } else {
        KILN_KEEP_ROLLED
        for (int i = 0; i < end - at; ++i) to[i] = from[i];
      }
    }
  }

  /// The `i`-th mn of one of the `threads` that share a matrix's. Adjacent threads are adjacent.
  KILN_DEVICE static i32 mn_of(int i, i32 thread, i32 threads) {
    return (i / adjacent * threads + thread) * adjacent + i % adjacent;
  }

  /// `Steps` of k for each of a thread's mn. Past the edge it repeats the last.
  template <int Steps, class Accumulator>
  KILN_DEVICE void read(Accumulator (&values)[Count][Steps], const T* matrix, i32 k, i32 thread,
                        i32 threads) const {
    KILN_UNROLL
    for (int at = 0; at < Count * Steps / Vector; ++at) {
      const int i = at / (Steps / k_step) * adjacent;
      const int step = at % (Steps / k_step) * k_step;
      const i32 mn = least(mn_of(i, thread, threads), (KMajor ? lines : length).size - adjacent);
      const auto pack = load_aligned<Vector>(
          matrix + (KMajor ? mn * line_pitch + k + step : (k + step) * line_pitch + mn));
      KILN_UNROLL
      for (int j = 0; j < Vector; ++j)
        values[i + j % adjacent][step + j % k_step] = convert<Accumulator>(pack.values[j]);
    }
  }
};

template <class Index>
struct BatchedShape {
  Index batch;
  i32 m, n, k;
  /// A block's matrices, and where B's start in shared memory.
  i32 matrices, first_of_b;
  /// The threads of one matrix.
  Extent<i32> threads, threads_n;
};

/// With 4 words of padding after every 32, so that the threads of different matrices, and those
/// that read different packs, are in different banks.
template <class Accumulator>
KILN_DEVICE Accumulator* batched_result(u32 at) {
  return dynamic_shared<Accumulator>() + (at + at / 32 * 4);
}

/// The epilogue takes packs of `Width`, and then any single elements at the end if it is `Ragged`.
template <int Threads, int Width, bool Ragged, class Accumulator, class Index, class... Epilogue>
KILN_DEVICE void finish_batched(Index first, i32 count, const Epilogue&... epilogue) {
  constexpr int in_flight = 2;
  constexpr int part = least<int>(Width, 16 / sizeof(Accumulator));
  const i32 packed = count & -Width;
  const i32 step = Threads * Width;
  KILN_KEEP_ROLLED
  for (i32 own = threadIdx.x * Width; own < packed; own += in_flight * step) {
    const auto fragment = [&](int i) KILN_INLINE {
      const bool exists = own + i * step < packed;
      const i32 at = exists ? own + i * step : own;
      return AccumulatorFragment<Index, Accumulator, Width>{
          exists, first + at,
          bit_cast<Pack<Accumulator, Width>>(make_pack<Width / part>([&](int j) {
            return load_aligned<part>(batched_result<Accumulator>(at + j * part));
          }))};
    };
    apply_epilogue<Width, in_flight>(0, fragment, epilogue...);
  }
  if (const i32 at = packed + threadIdx.x; Ragged && at < count) {
    [&](const auto& expression, const auto&... views) KILN_INLINE {
      expression(*batched_result<Accumulator>(at), views[first + at]...);
    }(epilogue...);
  }
}

template <int Threads, int Width, bool Ragged, class Index, class A, class B, class... Epilogue>
KILN_DEVICE void contract_batched(const BatchedShape<Index>& shape, const A& a, const B& b,
                                  const Epilogue&... epilogue) {
  using T = typename A::Element;
  using Accumulator = AccumulatorOf<T>;
  constexpr int steps = greatest(A::k_step, B::k_step);
  T* stack_a = dynamic_shared<T>();
  T* stack_b = stack_a + shape.first_of_b;
  const i32 matrix = shape.threads.divide(threadIdx.x);
  const i32 thread = threadIdx.x - matrix * shape.threads.size;
  const i32 thread_m = shape.threads_n.divide(thread);
  const i32 thread_n = thread - thread_m * shape.threads_n.size;
  const i32 threads_m = shape.threads_n.divide(shape.threads.size);

  each_block((shape.batch - 1) / shape.matrices + 1, [&](Index block) KILN_INLINE {
    const Index first = block * shape.matrices;
    const auto matrices = static_cast<i32>(least<Index>(shape.batch - first, shape.matrices));
    a.template copy<Threads>(stack_a, first, matrices);
    b.template copy<Threads>(stack_b, first, matrices);
    native::async_copy_commit_group();
    native::async_copy_wait_group<0>();
    __syncthreads();

    Accumulator sums[A::count][B::count] = {};
    if (matrix < matrices) {
      for (i32 k = 0; k < shape.k; k += steps) {
        Accumulator of_a[A::count][steps];
        Accumulator of_b[B::count][steps];
        a.read(of_a, stack_a + matrix * a.matrix_pitch, k, thread_m, threads_m);
        b.read(of_b, stack_b + matrix * b.matrix_pitch, k, thread_n, shape.threads_n.size);
        KILN_UNROLL
        for (int at = 0; at < steps * A::count * B::count; ++at) {
          const int step = at / (A::count * B::count);
          const int i = at / B::count % A::count;
          const int j = at % B::count;
          sums[i][j] = multiply_add(of_a[i][step], of_b[j][step], sums[i][j]);
        }
      }
    }
    __syncthreads();

    constexpr int part = least<int>(B::adjacent, 16 / sizeof(Accumulator));
    KILN_UNROLL
    for (int at = 0; at < A::count * B::count; at += part) {
      const i32 m = A::mn_of(at / B::count, thread_m, threads_m);
      const i32 n = B::mn_of(at % B::count, thread_n, shape.threads_n.size);
      if (matrix < matrices && m < shape.m && n < shape.n)
        store_aligned(
            batched_result<Accumulator>((matrix * shape.m + m) * shape.n + n),
            make_pack<part>([&](int i) { return sums[at / B::count][at % B::count + i]; }));
    }
    __syncthreads();
    finish_batched<Threads, Width, Ragged, Accumulator>(first * shape.m * shape.n,
                                                        matrices * shape.m * shape.n, epilogue...);
  });
}

}  // namespace kiln
