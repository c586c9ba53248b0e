// Contractions whose matrices are too thin for tiles, such as a depthwise convolution. There is no
// shared memory: each thread reads both operands from global memory, and holds the accumulators of
// a few outputs over one split of k.
//
// Where a filter's window slides along A, a thread takes a run of outputs along that axis, and
// loads each element once for all the windows that cover it.
#pragma once

#include <kiln/contract/epilogue.h>
#include <kiln/contract/warp_tile.h>
#include <kiln/contract/zero_pack.h>
#include <kiln/grid.h>

namespace kiln {

/// A thread makes `Run` packs of `Width` outputs. In A, their windows start `Stride` apart, and
/// have `Taps` elements `Dilation` apart. An operand is `Wide` if a pack's elements are adjacent
/// and aligned in it, and else it repeats one element. An A that repeats may come in packs of
/// `Depth` along k instead. Products beyond the edges of a `RaggedB` are left out.
template <int Width, bool WideA, bool WideB, bool RaggedB, int Run, int Taps, int Stride,
          int Dilation, int Unroll, int Depth>
struct DirectConfig {
  static constexpr int width = Width;
  static constexpr int run = Run;
  static constexpr int unroll = Unroll;
  static constexpr int depth = Depth;

  /// Adds `Depth` rows of taps, from `k` on. `unit` moves by one element of A, and `tap` by one tap
  /// of B.
  template <class Accumulator, class Index, class A, class B>
  KILN_DEVICE static void multiply(Pack<Accumulator, Width> (&accumulators)[Run], Index k,
                                   const A& a, const typename A::Where& of_a,
                                   const typename A::Where& unit, const B& b,
                                   const typename B::Where& of_b, const typename B::Where& tap) {
    const auto at_a = a.k.locate(k, of_a);
    if constexpr (Depth == 1) {
      add_row(accumulators, b, b.k.locate(k, of_b), tap, [&](int at) KILN_INLINE {
        return widened<Accumulator>(fetch<(WideA ? Width : 1)>(a, at_a.plus(unit, at)));
      });
    } else {
      const auto packs =
          make_pack<span>([&](int at) KILN_INLINE { return fetch<Depth>(a, at_a.plus(unit, at)); });
      KILN_UNROLL
      for (int i = 0; i < Depth; ++i) {
        add_row(accumulators, b, b.k.locate(k, of_b).plus(b.k.steps[0], i), tap,
                [&](int at) KILN_INLINE {
                  return widened<Accumulator>(
                      Pack<typename A::Element, 1>{{packs.values[at].values[i]}});
                });
      }
    }
  }

 private:
  /// The elements of A under a run's windows.
  static constexpr int span = (Run - 1) * Stride + (Taps - 1) * Dilation + 1;

  template <class Accumulator, class B, class Elements>
  KILN_DEVICE static void add_row(Pack<Accumulator, Width> (&accumulators)[Run], const B& b,
                                  const typename B::Where& at_b, const typename B::Where& tap,
                                  const Elements& elements_at) {
    const auto weights = make_pack<Taps>([&](int t) {
      return widened<Accumulator>(fetch<(WideB ? Width : 1)>(b, at_b.plus(tap, t)));
    });
    KILN_UNROLL
    for (int at = 0; at < span; ++at) {
      const auto elements = elements_at(at);
      KILN_UNROLL
      for (int r = 0; r < Run; ++r) {
        const int offset = at - r * Stride;
        if (offset < 0 || offset % Dilation != 0 || offset >= Taps * Dilation) continue;
        if (RaggedB && !b.has(at_b.plus(tap, offset / Dilation))) continue;
        KILN_UNROLL
        for (int i = 0; i < Width; ++i)
          accumulators[r].values[i] =
              multiply_add(elements.values[i], weights.values[offset / Dilation].values[i],
                           accumulators[r].values[i]);
      }
    }
    // Or AMD's compiler loads all the rows of taps first, and runs out of registers.
    if constexpr (Run > 1) {
      KILN_UNROLL
      for (int at = 0; at < Run * Width; ++at)
        native::pin(accumulators[at / Width].values[at % Width]);
      native::scheduling_barrier();
    }
  }

  template <int Count, class Operand>
  KILN_DEVICE static auto fetch(const Operand& operand, const typename Operand::Where& location) {
    using Bits = Words<sizeof(*operand.data) * Count>;
    Bits bits = {};
    if constexpr (native::has_predication) {
      if (operand.has(location))
        bits = *reinterpret_cast<const Bits*>(operand.data + location.values[0]);
    } else {
      const auto* zeros = reinterpret_cast<decltype(operand.data)>(&zero_pack);
      bits = native::load_whole<Bits>(operand.has(location) ? operand.data + location.values[0]
                                                            : zeros);
    }
    return bit_cast<Pack<typename Operand::Element, Count>>(bits);
  }

  /// One element is repeated.
  template <class Accumulator, class T, int Count>
  KILN_DEVICE static Pack<Accumulator, Width> widened(const Pack<T, Count>& pack) {
    return make_pack<Width>([&](int i) { return convert<Accumulator>(pack.values[i % Count]); });
  }
};

template <class Index, class Layout>
struct DirectShape {
  /// For each split of k.
  Extent<Index> threads;
  Extent<Index> split_k;
  Index outputs;
  /// In rows of taps.
  Index k, k_per_split;
  /// From a thread to the index of its first output, and from there to the next of its run.
  Layout first_output;
  Index next_output;
};

/// Both operands' mn is the thread's number. If the splits are `Interleaved`, adjacent threads take
/// adjacent splits, and those take k in turn: that is for an A whose elements are adjacent along k.
template <class Config, bool Interleaved, class Index, class Layout, class A, class B,
          class... Epilogue>
KILN_DEVICE void contract_directly(const DirectShape<Index, Layout>& shape, const A& a,
                                   const typename A::Where& unit, const B& b,
                                   const typename B::Where& tap, const Epilogue&... epilogue) {
  using Accumulator = AccumulatorOf<typename A::Element>;
  constexpr int block_threads = 128;
  const Index count = shape.threads.size * shape.split_k.size;
  each_block((count + (block_threads - 1)) / block_threads, [&](Index block) KILN_INLINE {
    Index thread = block * block_threads + static_cast<Index>(threadIdx.x);
    if (thread >= count) return;
    Index split = 0;
    if constexpr (Interleaved) {
      split = thread;
      thread = shape.split_k.divide(thread);
      split -= thread * shape.split_k.size;
    } else if (shape.split_k.size > 1) {
      split = shape.threads.divide(thread);
      thread -= split * shape.threads.size;
    }
    const auto at_a = a.mn.locate(thread, a.origin);
    const auto at_b = b.mn.locate(thread, b.origin);
    Pack<Accumulator, Config::width> accumulators[Config::run] = {};
    KILN_KEEP_ROLLED
    for (Index done = 0; done < shape.k_per_split; done += Config::unroll * Config::depth) {
      KILN_UNROLL
      for (int i = 0; i < Config::unroll; ++i) {
        const Index k = Interleaved ? (done + i) * shape.split_k.size + split
                                    : split * shape.k_per_split + done + i * Config::depth;
        if (k < shape.k) Config::multiply(accumulators, k, a, at_a, unit, b, at_b, tap);
      }
    }
    const Index first = split * shape.outputs + shape.first_output.offset(thread);
    const auto fragment = [&](int r) KILN_INLINE {
      return AccumulatorFragment<Index, Accumulator, Config::width>{
          true, first + r * shape.next_output, accumulators[r]};
    };
    apply_epilogue<Config::width, Config::run>(0, fragment, epilogue...);
  });
}

}  // namespace kiln
