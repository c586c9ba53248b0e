#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "tests/dialect/probe.h"

namespace kiln::test {
namespace {

using DialectGroups = OnDevice;
KILN_ON_EVERY_DEVICE(DialectGroups);

const Column group_values = seeded_column(256, 9);

const Probe group_probe = {.prelude = R"(
  #include <cooperative_groups.h>
  #include <cooperative_groups/reduce.h>
  #include <cooperative_groups/scan.h>
  namespace cg = cooperative_groups;

  struct Three { short a, b, c; };

  __device__ int sum_through_memory(cg::thread_group group, int v) {
    __shared__ int staged[128];
    int* own = staged + threadIdx.x - group.thread_rank();
    for (unsigned half = group.size() / 2; half > 0; half /= 2) {
      own[group.thread_rank()] = v;
      group.sync();
      v += own[group.thread_rank() ^ half];
      cg::sync(group);
    }
    return v;
  }

  template <class Work>
  __device__ int among_odd(int v, Work work) {
    int result = 0;
    __syncwarp();
    if (v % 2 != 0) result = work(cg::coalesced_threads());
    __syncwarp();
    return result;
  })",
                           .setup = R"(
  const int v = PROBE_INPUT(int, 0);
  const cg::thread_block block = cg::this_thread_block();
  const cg::thread_block_tile<32> warp = cg::tiled_partition<32>(block);
  const auto eight = cg::tiled_partition<8>(warp);
  using Lanes = cg::coalesced_group;)"};

/// The values of the threads that pass `test`, in the run of `width` that `t` is in.
Column members(unsigned t, unsigned width,
               const std::function<bool(unsigned other)>& test = nullptr) {
  Column values;
  for (unsigned other = t / width * width; other < (t / width + 1) * width; ++other) {
    if (!test || test(other)) values.push_back(group_values[other]);
  }
  return values;
}

Bits total(const Column& values) { return std::accumulate(values.begin(), values.end(), Bits{0}); }

Bits ranks_with(const Column& values, Bits wanted) {
  Bits ranks = 0;
  for (std::size_t rank = 0; rank < values.size(); ++rank)
    ranks |= Bits{values[rank] == wanted} << rank;
  return ranks;
}

std::vector<PerThread> group_rows() {
  const Column& v = group_values;
  const auto odd_up_to = [&](unsigned t, unsigned last) {
    return members(t, 32, [&](unsigned other) { return v[other] % 2 != 0 && other <= last; });
  };
  return {
      {"block.thread_rank() + 1000 * block.group_index().x",
       [](unsigned t) { return t % 128 + 1000 * (t / 128); }},
      {"cg::this_grid().thread_rank() * cg::this_grid().size()",
       [](unsigned t) { return t * 256; }},
      {"warp.meta_group_rank() + 10 * warp.meta_group_size()",
       [](unsigned t) { return t % 128 / 32 + 40; }},
      {"eight.meta_group_rank() + 10 * eight.thread_rank()",
       [](unsigned t) { return t % 32 / 8 + t % 8 * 10; }},
      {"sum_through_memory(block, v)", [](unsigned t) { return total(members(t, 128)); }},
      {"sum_through_memory(eight, v)", [](unsigned t) { return total(members(t, 8)); }},
      {"sum_through_memory(cg::tiled_partition(block, 16), v)",
       [](unsigned t) { return total(members(t, 16)); }},
      {"eight.shfl(Three{1, 2, short(v)}, 6).c", [&](unsigned t) { return v[t / 8 * 8 + 6]; }},
      {"eight.shfl_up(v, 2)", [&](unsigned t) { return v[t % 8 < 2 ? t : t - 2]; }},
      {"warp.shfl_down(v, 2)", [&](unsigned t) { return v[t % 32 < 30 ? t + 2 : t]; }},
      {"eight.shfl_xor(v, 5)", [&](unsigned t) { return v[t ^ 5]; }},
      {"eight.ballot(v == 3)", [](unsigned t) { return ranks_with(members(t, 8), 3); }},
      {"eight.any(v == 3)", [](unsigned t) { return ranks_with(members(t, 8), 3) != 0; }},
      {"eight.all(v != 3)", [](unsigned t) { return ranks_with(members(t, 8), 3) == 0; }},
      {"eight.match_any(v)", [&](unsigned t) { return ranks_with(members(t, 8), v[t]); }},
      {"cg::reduce(warp, v * 0.5, cg::plus<double>())",
       [](unsigned t) { return bits_of(total(members(t, 32)) * 0.5); }},
      {"cg::reduce(eight, v, cg::less<int>())",
       [](unsigned t) { return std::ranges::min(members(t, 8)); }},
      {"cg::reduce(eight, v, cg::greater<int>())",
       [](unsigned t) { return std::ranges::max(members(t, 8)); }},
      {"cg::reduce(eight, v, cg::bit_xor<int>()) % 2",
       [](unsigned t) { return total(members(t, 8)) % 2; }},
      {"t / 8 % 2 == 0 ? 0 : cg::reduce(eight, v, cg::plus<int>())",
       [](unsigned t) { return t / 8 % 2 * total(members(t, 8)); }},
      {"cg::inclusive_scan(warp, v)",
       [](unsigned t) {
         return total(members(t, 32, [=](unsigned other) { return other <= t; }));
       }},
      {"cg::exclusive_scan(eight, v)",
       [](unsigned t) { return total(members(t, 8, [=](unsigned other) { return other < t; })); }},
      {"among_odd(v, [](Lanes odd) { return odd.thread_rank() + 1; })",
       [=](unsigned t) { return group_values[t] % 2 * odd_up_to(t, t).size(); }},
      {"among_odd(v, [=](Lanes odd) { return cg::reduce(odd, v, cg::plus<int>()); })",
       [=](unsigned t) { return group_values[t] % 2 * total(odd_up_to(t, 255)); }},
      {"among_odd(v, [=](Lanes odd) { return odd.ballot(v == 3); })",
       [=](unsigned t) { return group_values[t] % 2 * ranks_with(odd_up_to(t, 255), 3); }},
      {"cg::labeled_partition(eight, v).size()",
       [&](unsigned t) { return std::ranges::count(members(t, 8), v[t]); }},
      {"cg::binary_partition(warp, t % 4 == 0).size()",
       [](unsigned t) { return t % 4 == 0 ? 8 : 24; }}};
}

/// Each round, a thread takes the value of one in another block.
const Source grid_rotation = {.source = R"(
  #include <hip/hip_cooperative_groups.h>
  __global__ void rotate(int* values, int rounds) {
    const auto grid = cooperative_groups::this_grid();
    __shared__ int taken[64];
    for (int round = 0; round < rounds; ++round) {
      taken[threadIdx.x] = values[(grid.thread_rank() + 65) % grid.size()];
      grid.sync();
      values[grid.thread_rank()] = taken[threadIdx.x];
      grid.sync();
    }
  })",
                              .kernels = {"rotate"}};

const Source cluster_exchange = {.source = R"(
  #include <cooperative_groups.h>
  __global__ void exchange(int* out) {
    const auto cluster = cooperative_groups::this_cluster();
    __shared__ int own;
    if (threadIdx.x == 0) own = 10 * blockIdx.x;
    cluster.sync();
    const int* others = cluster.map_shared_rank(&own, cluster.block_rank() ^ 1);
    out[blockIdx.x] = *others + cluster.num_blocks();
    cluster.sync();
  })",
                                 .kernels = {"exchange"}};

TEST_P(DialectGroups, BlocksTilesAndCoalescedGroups) {
  expect_per_thread(runtime(), group_probe, group_rows(), group_values);
}

TEST_P(DialectGroups, AGridWaitsForAllItsBlocks) {
  std::vector<int> values(12 * 64);
  std::iota(values.begin(), values.end(), 0);
  const Tensor x = runtime().tensor(values, {std::ssize(values)});
  const Function rotate = runtime().compile(grid_rotation).function("rotate");
  for (int launch = 0; launch < 2; ++launch)
    rotate.launch({.grid = 12, .block = 64, .cooperative = true}, x, 5);
  std::rotate(values.begin(), values.begin() + 10 * 65, values.end());
  EXPECT_EQ(x.to_vector<int>(), values);
}

TEST(DialectGroupsOnTheHost, AGridsBarrierNeedsACooperativeLaunch) {
  const Runtime runtime(options_for("host"));
  const Tensor x = runtime.tensor(std::vector<int>(128), {128});
  EXPECT_THAT(
      error_of([&] {
        runtime.compile(grid_rotation).function("rotate").launch({.grid = 2, .block = 64}, x, 1);
      }),
      HasSubstr("needs a cooperative launch"));
}

TEST(DialectGroupsOnTheHost, ABlockThatFailsHoldsUpNoOther) {
  const Runtime runtime(options_for("host"));
  const Module module = runtime.compile({.source = R"(
    #include <cooperative_groups.h>
    __global__ void k() {
      if (blockIdx.x == 2) __trap();
      cooperative_groups::this_grid().sync();
    })",
                                         .kernels = {"k"}});
  EXPECT_THAT(
      error_of([&] { module.function("k").launch({.grid = 4, .block = 8, .cooperative = true}); }),
      HasSubstr("block (2, 0, 0) stopped the kernel"));
}

TEST(DialectGroupsOnTheHost, ATileMayBeAWaveOf64) {
  expect_per_thread(Runtime(options_for("host64")), group_probe,
                    {{"cg::reduce(cg::tiled_partition<64>(block), v, cg::plus<int>())",
                      [](unsigned t) { return total(members(t, 64)); }},
                     {"cg::tiled_partition<64>(block).ballot(v == 3)",
                      [](unsigned t) { return ranks_with(members(t, 64), 3); }},
                     {"sum_through_memory(cg::tiled_partition(block, 64), v)",
                      [](unsigned t) { return total(members(t, 64)); }}},
                    group_values);
}

using DialectClusters = HostAndCuda;

TEST_F(DialectClusters, ReadEachOthersSharedMemory) {
  if (std::stoi(cuda().device().target.substr(3)) < 90) GTEST_SKIP() << "it has no clusters";
  const Tensor out = cuda().empty({DType::int32, {4}});
  cuda()
      .compile(cluster_exchange)
      .function("exchange")
      .launch({.grid = 4, .block = 32, .cluster = 2}, out);
  EXPECT_THAT(out.to_vector<int>(), ElementsAre(12, 2, 32, 22));
}

using DialectTraps = HostAndCuda;

// A trap leaves a GPU unusable, so each launch has a process of its own.
TEST_F(DialectTraps, StopAKernelOnTheGpu) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto launch = [&](const std::string& statement) {
    const Tensor x = cuda().tensor<int>({0}, {});
    const Module module = cuda().compile(
        {.source =
             "#include <cassert>\n#include <cooperative_groups.h>\n__global__ void k(int* x) {" +
             statement + "}",
         .kernels = {"k"}});
    const std::string outcome = error_of([&] {
      module.function("k").launch({.grid = 2}, x);
      x.to_vector<int>();
    });
    std::_Exit(outcome.starts_with("device") ? 7 : 0);
  };
  EXPECT_EXIT(launch("cooperative_groups::this_grid().sync();"), testing::ExitedWithCode(7), "");
  EXPECT_EXIT(launch("assert(*x == 1);"), testing::ExitedWithCode(7), "x == 1");
}

using DialectGroupsFor = ForTarget;
KILN_FOR_TARGETS(DialectGroupsFor, "sm_75", "sm_90", "gfx942", "gfx1100");

TEST_P(DialectGroupsFor, Compile) {
  Probe probe = group_probe;
  probe.prelude += "\n" + grid_rotation.source + "\n";
  if (GetParam() == "sm_90") probe.prelude += cluster_exchange.source;
  probe.expressions = expressions_of(group_rows());
  EXPECT_EQ(errors_in(probe.source()), "");
}

}  // namespace
}  // namespace kiln::test
