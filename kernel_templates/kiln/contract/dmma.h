// float64's warp tile in the interleaved pipeline: mma.sync of 16 x 8 over a k of 4. Of each 8 rows
// of A or B, a lane reads one element. Its accumulators lie as in mma.h.
#pragma once

#include <kiln/contract/mma.h>

namespace kiln {

template <class A, class B, int M, int N>
class DmmaWarpTile {
 public:
  using Accumulator = f64;
  static constexpr int threads = wave_size;
  static constexpr int step = 4;

  struct Fragments {
    Pack<f64, M / 8> a;
    Pack<f64, N / 8> b;
  };

  KILN_DEVICE static Fragments read(const f64* a, const f64* b) {
    const auto lane = static_cast<int>(threadIdx.x % wave_size);
    a += A::at(lane / 4, lane % 4);
    b += B::at(lane / 4, lane % 4);
    return {make_pack<M / 8>([&](int i) { return a[A::at(8 * i, 0)]; }),
            make_pack<N / 8>([&](int j) { return b[B::at(8 * j, 0)]; })};
  }

  KILN_DEVICE void multiply(const Fragments& fragments) {
    KILN_UNROLL
    for (int at = 0; at < M / 16 * (N / 8); ++at) {
      const int i = at / (N / 8);
      const int j = at % (N / 8);
      native::dmma(accumulators_[i] + 4 * j,
                   {{fragments.a.values[2 * i], fragments.a.values[2 * i + 1]}},
                   fragments.b.values[j]);
    }
  }

  template <class Visit>
  KILN_DEVICE void each_fragment(const Visit& visit) const {
    KILN_UNROLL
    for (int at = 0; at < M / 16 * (N / 16); ++at) {
      const int i = at / (N / 16);
      const int j = at % (N / 16);
      each_fragment_of<MmaAtom>(accumulators_[i] + 8 * j, 16 * i, 16 * j, visit);
    }
  }

 private:
  f64 accumulators_[M / 16][N / 2] = {};
};

}  // namespace kiln
