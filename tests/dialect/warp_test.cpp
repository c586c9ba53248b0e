// Shuffles, votes and barriers. On a wave of 64, a mask of 32 bits must still give CUDA's results.

#include <algorithm>
#include <numeric>

#include "tests/dialect/probe.h"

namespace kiln::test {
namespace {

using DialectWarps = OnDevice;
KILN_ON_EVERY_DEVICE(DialectWarps);

const Column warp_values = seeded_column(256, 50);

/// Of the values in the run of `width` threads that `t` is in, at the lanes that pass `test`.
Bits sum_in_run(unsigned t, unsigned width,
                const std::function<bool(unsigned lane)>& test = nullptr) {
  Bits sum = 0;
  for (unsigned lane = 0; lane < width; ++lane)
    sum += !test || test(lane) ? warp_values[t / width * width + lane] : 0;
  return sum;
}

Bits lanes_in_run(unsigned t, unsigned width, const std::function<bool(Bits value)>& test) {
  Bits lanes = 0;
  for (unsigned lane = 0; lane < width; ++lane)
    lanes |= Bits{test(warp_values[t / width * width + lane])} << lane;
  return lanes;
}

Probe warp_probe(const std::string& includes = "") {
  return {.prelude = includes + R"(
    constexpr unsigned full = 0xffffffff;
    __device__ int sum_down(int v, int width) {
      for (int offset = width / 2; offset > 0; offset /= 2) v += __shfl_down_sync(full, v, offset);
      return threadIdx.x % width == 0 ? v : 0;
    }
    __device__ int sum_xor(int v, int width) {
      for (int bit = width / 2; bit > 0; bit /= 2) v += __shfl_xor_sync(full, v, bit);
      return v;
    }
    __device__ int scan(int v) {
      for (int offset = 1; offset < 32; offset *= 2) {
        const int earlier = __shfl_up_sync(full, v, offset);
        if (threadIdx.x % 32 >= offset) v += earlier;
      }
      return v;
    }
    __device__ int neighbour(int v) {
      __shared__ int staged[128];
      staged[threadIdx.x] = v;
      __syncwarp();
      return staged[threadIdx.x ^ 31];
    }
    __device__ unsigned lanes_with_odd(int v) {
      unsigned lanes = 0;
      __syncwarp();
      if (v % 2 != 0) lanes = __activemask();
      __syncwarp();
      return lanes;
    }
    __device__ int all_match(int v) {
      int are_equal;
      return (__match_all_sync(full, v, &are_equal) == full) + are_equal;
    })",
          .setup = "const int v = PROBE_INPUT(int, 0); const unsigned lane = t % 32;"};
}

std::vector<PerThread> masked_rows() {
  const Column& v = warp_values;
  const auto is_odd = [](Bits value) { return value % 2 != 0; };
  const auto in_block = [&](unsigned t, Bits least) {
    return std::count_if(&v[t / 128 * 128], &v[t / 128 * 128] + 128,
                         [=](Bits x) { return x >= least; });
  };
  return {
      {"__shfl_sync(full, v, 0)", [&](unsigned t) { return v[t / 32 * 32]; }},
      {"__shfl_sync(full, v, lane + 1)", [&](unsigned t) { return v[t / 32 * 32 + (t + 1) % 32]; }},
      {"__shfl_sync(full, v, 11, 8)", [&](unsigned t) { return v[t / 8 * 8 + 3]; }},
      {"__shfl_sync(full, v * 0.1, 5)",
       [&](unsigned t) { return bits_of(v[t / 32 * 32 + 5] * 0.1); }},
      {"__shfl_up_sync(full, v, 3)", [&](unsigned t) { return v[t % 32 < 3 ? t : t - 3]; }},
      {"__shfl_down_sync(full, v, 3)", [&](unsigned t) { return v[t % 32 > 28 ? t : t + 3]; }},
      {"__shfl_down_sync(full, v, 1, 4)", [&](unsigned t) { return v[t % 4 == 3 ? t : t + 1]; }},
      {"__shfl_xor_sync(full, v, 21)", [&](unsigned t) { return v[t ^ 21]; }},
      {"__shfl_xor_sync(full, v, 8, 8)", [&](unsigned t) { return v[t & ~8U]; }},
      {"sum_down(v, 32)", [](unsigned t) { return t % 32 == 0 ? sum_in_run(t, 32) : 0; }},
      {"sum_xor(v, 32)", [](unsigned t) { return sum_in_run(t, 32); }},
      {"scan(v)",
       [](unsigned t) { return sum_in_run(t, 32, [=](unsigned lane) { return lane <= t % 32; }); }},
      {"neighbour(v)", [&](unsigned t) { return v[t ^ 31]; }},
      {"__ballot_sync(full, v % 2)", [=](unsigned t) { return lanes_in_run(t, 32, is_odd); }},
      {"__any_sync(full, v == 7)",
       [](unsigned t) { return lanes_in_run(t, 32, [](Bits x) { return x == 7; }) != 0; }},
      {"__all_sync(full, v != 7)",
       [](unsigned t) { return lanes_in_run(t, 32, [](Bits x) { return x == 7; }) == 0; }},
      {"__match_any_sync(full, v)",
       [&](unsigned t) { return lanes_in_run(t, 32, [&](Bits x) { return x == v[t]; }); }},
      {"all_match(t / 48)", [](unsigned t) { return t / 32 * 32 / 48 == (t | 31) / 48 ? 2 : 0; }},
      {"lanes_with_odd(v)",
       [&, is_odd](unsigned t) { return is_odd(v[t]) ? lanes_in_run(t, 32, is_odd) : 0; }},
      {"lane < 5 ? __shfl_sync(0x1f, v, 4) : __shfl_sync(~0x1fU, v, 9)",
       [&](unsigned t) { return v[t / 32 * 32 + (t % 32 < 5 ? 4 : 9)]; }},
      {"t / 32 % 2 == 0 ? 0 : sum_xor(v, 32)",
       [](unsigned t) { return t / 32 % 2 * sum_in_run(t, 32); }},
      {"__syncthreads_count(v >= 20)", [=](unsigned t) { return in_block(t, 20); }},
      {"__syncthreads_or(t == 130) != 0", [](unsigned t) { return t >= 128; }},
      {"__syncthreads_and(t != 130) != 0", [](unsigned t) { return t < 128; }}};
}

std::vector<PerThread> reduction_rows() {
  const auto fold = [](auto combine) {
    return [=](unsigned t) {
      const Bits* first = &warp_values[t / 32 * 32];
      return std::accumulate(first + 1, first + 32, *first, combine);
    };
  };
  return {
      {"__reduce_add_sync(full, v)", fold(std::plus())},
      {"__reduce_min_sync(full, v - 25) + 25", fold(std::ranges::min)},
      {"__reduce_max_sync(full, v - 25) + 25", fold(std::ranges::max)},
      {"__reduce_and_sync(full, v | 48U) & 15", fold([](Bits a, Bits b) { return a & b & 15; })},
      {"__reduce_or_sync(full, v + 0U)", fold(std::bit_or())},
      {"__reduce_xor_sync(full, v + 0U)", fold(std::bit_xor())},
      {"lane % 2 == 0 ? 0 : __reduce_add_sync(0xaaaaaaaa, v)", [](unsigned t) {
         return t % 2 * sum_in_run(t, 32, [](unsigned lane) { return lane % 2 != 0; });
       }}};
}

std::vector<PerThread> whole_wave_rows(unsigned wave) {
  const Column& v = warp_values;
  const auto odd_lanes = [=](unsigned t) {
    return lanes_in_run(t, wave, [](Bits x) { return x % 2 != 0; });
  };
  return {
      {"sum_down(v, warpSize)",
       [=](unsigned t) { return t % wave == 0 ? sum_in_run(t, wave) : 0; }},
      {"sum_xor(v, warpSize)", [=](unsigned t) { return sum_in_run(t, wave); }},
      {"__shfl_sync(full, v, 0, warpSize)", [&, wave](unsigned t) { return v[t / wave * wave]; }},
      {"__shfl_sync(~0ULL, v, 1)", [&, wave](unsigned t) { return v[t / wave * wave + 1]; }},
      {"__ballot_sync(~0ULL, v % 2)", odd_lanes},
      {"__ballot(v % 2)", odd_lanes},
      {"v % 2 != 0 ? __ballot(1) : 0",
       [&, odd_lanes](unsigned t) { return v[t] % 2 * odd_lanes(t); }},
      {"__any(t == 40)", [=](unsigned t) { return t / wave == 40 / wave; }},
      {"__all(t != 40)", [=](unsigned t) { return t / wave != 40 / wave; }},
      {"__shfl(v, 2)", [&, wave](unsigned t) { return v[t / wave * wave + 2]; }},
      {"__shfl_up(v, 1)", [&, wave](unsigned t) { return v[t % wave == 0 ? t : t - 1]; }},
      {"__shfl_down(v, 1, 16)", [&](unsigned t) { return v[t % 16 == 15 ? t : t + 1]; }},
      {"__shfl_xor(v, warpSize / 2)", [&, wave](unsigned t) { return v[t ^ wave / 2]; }},
      {"__lane_id() + hipThreadIdx_x", [=](unsigned t) { return t % wave + t % 128; }}};
}

const std::string hips_header = "#include <hip/hip_runtime.h>\n";

TEST_P(DialectWarps, AMaskOf32BitsNamesTheCallersWarp) {
  expect_per_thread(runtime(), warp_probe(), masked_rows(), warp_values);
}

TEST_P(DialectWarps, Reduce) {
  expect_per_thread(runtime(), warp_probe(), reduction_rows(), warp_values);
}

TEST_P(DialectWarps, WideMasksOffsetsAndHipsFormsSpanTheWave) {
  expect_per_thread(runtime(), warp_probe(hips_header),
                    whole_wave_rows(runtime().device().wave_size), warp_values);
}

TEST_P(DialectWarps, GoOnWithoutThreadsThatHaveReturnedOrWaitAtABarrier) {
  const Tensor out = runtime().tensor(std::vector<int>(3), {3});
  runtime()
      .compile({.source = R"(
        __global__ void k(int* out) {
          __shared__ int total;
          if (threadIdx.x >= 72) return;
          const unsigned few =
              __ballot_sync(threadIdx.x < 64 ? ~0U : 0xff, threadIdx.x % warpSize < 4);
          if (threadIdx.x / 4 == 16) {
            const int last = __shfl_sync(few, threadIdx.x, 3);
            if (threadIdx.x == 64) total = last;
          }
          const int running = __syncthreads_count(1);
          if (threadIdx.x == 33) out[0] = total, out[1] = running, out[2] = few;
        })",
                .kernels = {"k"},
                .options = {"-DwarpSize=32"}})
      .function("k")
      .launch({.block = 128}, out);
  EXPECT_THAT(out.to_vector<int>(), ElementsAre(67, 72, 0xf));
}

using DialectWarpsFor = ForTarget;
KILN_FOR_TARGETS(DialectWarpsFor, "sm_80", "gfx942", "gfx1100");

TEST_P(DialectWarpsFor, Compile) {
  Probe probe = warp_probe(hips_header);
  for (const auto& rows : {masked_rows(), reduction_rows(), whole_wave_rows(32)}) {
    for (const PerThread& row : rows) probe.expressions.push_back(row.expression);
  }
  EXPECT_EQ(errors_in(probe.source()), "");
}

}  // namespace
}  // namespace kiln::test
