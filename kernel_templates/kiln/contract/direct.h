// Contractions whose matrices are too thin for tiles, such as a depthwise convolution. Each thread
// sums its own results, straight from memory.
#pragma once

#include <kiln/contract/cores.h>
#include <kiln/contract/epilogue.h>
#include <kiln/grid.h>

namespace kiln {

/// A thread makes `Run` packs of `Width` results. In the first factor, their windows of `Taps`
/// elements `Dilation` apart lie `Step` apart, and it loads each element once for all of them. A
/// factor is `Wide` if a pack's elements are adjacent and aligned in it, and else repeats one.
template <int Width, bool WideA, bool WideB, int Run, int Taps, int Step, int Dilation, int Unroll>
struct DirectPlan {
  static constexpr int width = Width;
  static constexpr int run = Run;
  static constexpr int unroll = Unroll;

  /// Adds one row of taps. `unit` moves `at_a` by one element, and `tap` moves `at_b` by one tap.
  template <class Sum, class A, class B>
  KILN_DEVICE static void add(Pack<Sum, Width> (&sums)[Run], const A& a,
                              const typename A::Where& at_a, const typename A::Where& unit,
                              const B& b, const typename B::Where& at_b,
                              const typename B::Where& tap) {
    const auto weights =
        make_pack<Taps>([&](int t) { return fetch<Sum, WideB>(b, at_b.plus(tap, t)); });
    KILN_UNROLL
    for (int at = 0; at <= (Run - 1) * Step + (Taps - 1) * Dilation; ++at) {
      const auto elements = fetch<Sum, WideA>(a, at_a.plus(unit, at));
      KILN_UNROLL
      for (int r = 0; r < Run; ++r) {
        const int offset = at - r * Step;
        if (offset < 0 || offset % Dilation != 0 || offset >= Taps * Dilation) continue;
        KILN_UNROLL
        for (int i = 0; i < Width; ++i)
          sums[r].values[i] = multiply_add(
              elements.values[i], weights.values[offset / Dilation].values[i], sums[r].values[i]);
      }
    }
  }

 private:
  template <class Sum, bool Wide, class Factor>
  KILN_DEVICE static Pack<Sum, Width> fetch(const Factor& factor,
                                            const typename Factor::Where& place) {
    constexpr int count = Wide ? Width : 1;
    using Bits = Words<sizeof(*factor.data) * count>;
    Bits bits = {};
    if (factor.has(place)) bits = *reinterpret_cast<const Bits*>(factor.data + place.values[0]);
    const auto pack = bit_cast<Pack<typename Factor::Element, count>>(bits);
    return make_pack<Width>([&](int i) { return convert<Sum>(pack.values[i % count]); });
  }
};

template <class Index, class Layout>
struct DirectSpace {
  /// For each share of the depth.
  Extent<Index> threads;
  Index shares, results;
  /// In rows of taps.
  Index depth, share;
  /// From a thread to the index of its first result, and from there to the next of its run.
  Layout first_result;
  Index next_result;
};

/// A factor's rows are the threads.
template <class Plan, class Index, class Layout, class A, class B, class... Epilogue>
KILN_DEVICE void contract_directly(const DirectSpace<Index, Layout>& space, const A& a,
                                   const typename A::Where& unit, const B& b,
                                   const typename B::Where& tap, const Epilogue&... epilogue) {
  using Sum = SumOf<typename A::Element>;
  const Index count = space.threads.size * space.shares;
  each_block((count + 127) / 128, [&](Index block) KILN_INLINE {
    Index thread = block * 128 + static_cast<Index>(threadIdx.x);
    if (thread >= count) return;
    const Index share = space.shares > 1 ? space.threads.divide(thread) : 0;
    thread -= share * space.threads.size;
    const auto at_a = a.rows.place(thread, a.origin);
    const auto at_b = b.rows.place(thread, b.origin);
    Pack<Sum, Plan::width> sums[Plan::run] = {};
    KILN_KEEP_ROLLED
    for (Index done = 0; done < space.share; done += Plan::unroll) {
      KILN_UNROLL
      for (int i = 0; i < Plan::unroll; ++i) {
        const Index k = share * space.share + done + i;
        if (k < space.depth)
          Plan::add(sums, a, a.depth.place(k, at_a), unit, b, b.depth.place(k, at_b), tap);
      }
    }
    const Index first = share * space.results + space.first_result.offset(thread);
    const auto result = [&](int r) KILN_INLINE {
      return Result<Index, Sum, Plan::width>{true, first + r * space.next_result, sums[r]};
    };
    finish_packs<Plan::width, Plan::run>(0, result, epilogue...);
  });
}

}  // namespace kiln
