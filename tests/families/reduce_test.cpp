// Which configuration a reduction gets. What it computes is held against NumPy in tests/oracle/.

#include "runtime/families/reduce/configs.h"
#include "tests/support/support.h"

namespace kiln::test {
namespace {

ReduceShape float_rows(std::int64_t rows, std::int64_t length, bool several_sweeps) {
  return {.rows = rows,
          .length = length,
          .width = 4,
          .element_bytes = 4,
          .several_sweeps = several_sweeps};
}

/// `x - max(x)`, where x is two rows that are gathered from a table.
ReduceProblem gathered_less_maximum(std::int64_t length) {
  using Kind = Expression::Term::Kind;
  const View table{DType::float32, 0, 16, 0, {0, 1}};
  const View indices{DType::int64, 1, 16, 0, {1, 0}};
  return {.shape = {2, length},
          .axes = {1},
          .inputs = {{{table, indices}, Load::Kind::gathered, {5}, length}},
          .outputs = {{DType::float32, 2, 16, 0, {length, 1}}},
          .expression = {{{Kind::load, DType::float32},
                          {Kind::reduce, DType::float32, 0, {"", "Max"}, {0}},
                          {Kind::apply, DType::float32, 0, {"arithmetic", "subtract"}, {0, 1}}},
                         {},
                         {2}}};
}

TEST(ReduceConfigs, ARowThatIsNeededAgainStaysAsNearAsItFits) {
  using Hold = ReduceConfig::Hold;
  const auto hold = [](std::int64_t length) {
    return default_reduce_config(float_rows(64, length, true), Target::parse("sm_90")).hold;
  };
  EXPECT_EQ(hold(4096), Hold::registers);
  EXPECT_EQ(hold(50'000), Hold::shared);
  EXPECT_EQ(hold(500'000), Hold::nowhere);
}

TEST(ReduceConfigs, AClusterHoldsARowThatWouldFillAMultiprocessor) {
  const auto config = [](std::int64_t length, const char* target) {
    return default_reduce_config(float_rows(4096, length, true), Target::parse(target));
  };
  EXPECT_EQ(config(25'000, "sm_90").cluster(), 1);
  EXPECT_EQ(config(32'000, "sm_90").cluster(), 8);
  EXPECT_EQ(config(128'000, "sm_90").cluster(), 8);
  EXPECT_TRUE(config(128'000, "sm_90").holds_rows());
  EXPECT_FALSE(config(128'000, "sm_80").holds_rows());
  ReduceShape doubles = float_rows(4096, 128'000, true);
  doubles.computes_in_float64 = true;
  EXPECT_EQ(default_reduce_config(doubles, Target::parse("sm_90")).cluster(), 1);
}

TEST(ReduceConfigs, TheLargestBlockHoldsALongRowOnlyIfSharedMemoryCannot) {
  const ReduceShape shape = float_rows(4096, 20'000, true);
  EXPECT_EQ(default_reduce_config(shape, Target::parse("sm_90")).hold, ReduceConfig::Hold::shared);
  EXPECT_EQ(default_reduce_config(shape, Target::parse("gfx942")).hold,
            ReduceConfig::Hold::registers);
}

TEST(ReduceConfigs, OnlyARowWithOneSweepIsSplit) {
  const Target target = Target::parse("sm_90");
  EXPECT_GT(default_reduce_config(float_rows(2, 1 << 22, false), target).segments(), 1);
  EXPECT_EQ(default_reduce_config(float_rows(2, 1 << 22, true), target).segments(), 1);
}

TEST(ReduceConfigs, ALargerGpuGetsMoreThreadsForOneProblem) {
  const ReduceShape shape = float_rows(8192, 256, false);
  const Target usual = Target::parse("sm_90");
  Target larger = usual;
  larger.multiprocessors *= 4;
  EXPECT_GT(default_reduce_config(shape, larger).lanes, default_reduce_config(shape, usual).lanes);
}

TEST(ReducePlanner, ReadsARowAgainThatDoesNotFitOnChipWithNoMoreArguments) {
  const Target target = Target::parse("sm_90");
  const auto plan = [&](std::int64_t length) {
    Tunables tunables;
    Scratch scratch(3);
    return plan_reduce(gathered_less_maximum(length), {target, false, tunables}, scratch);
  };
  EXPECT_TRUE(suits_one_kernel(gathered_less_maximum(4096), target));
  EXPECT_FALSE(suits_one_kernel(gathered_less_maximum(500'000), target));
  const Kernels reread = plan(500'000);
  ASSERT_EQ(reread.size(), 1);
  EXPECT_THAT(reread[0].source.source, HasSubstr("Hold::nowhere"));
  EXPECT_EQ(reread[0].words.size(), plan(4096)[0].words.size());
}

}  // namespace
}  // namespace kiln::test
