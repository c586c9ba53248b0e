#include "runtime/passes/assign_memory.h"

#include <random>

#include "runtime/core/limits.h"
#include "runtime/passes/order.h"
#include "tests/passes/listing.h"

namespace kiln::test {
namespace {

using Outcome = passes::Aliasing::Outcome;

/// Each step reads what the one before has written. @0 is the input, and @1 the output.
passes::Schedule chain_through(const Dims& temporaries, bool in_place = false) {
  std::vector<passes::Step> steps;
  for (std::size_t i = 0; i <= temporaries.size(); ++i) {
    passes::Step& step = steps.emplace_back();
    step.reads = {i == 0 ? 0 : i + 1};
    step.writes = {i == temporaries.size() ? 1 : i + 2};
    if (in_place) step.in_place = {{step.reads[0], step.writes[0]}};
  }
  return schedule_of(2, temporaries, std::move(steps));
}

Dims offsets_in_chain(const Dims& temporaries, bool in_place = false) {
  return passes::assign_offsets(chain_through(temporaries, in_place));
}

/// If the first output is the memory of the first input.
Outcome outcome_in_place(std::string_view listing) {
  return planned(listing).aliasing.of(0, lowered(listing).inputs.size());
}

TEST(AssignMemory, ATemporaryTakesTheMemoryOfOneThatIsDead) {
  EXPECT_THAT(offsets_in_chain({512, 512, 512, 512}), ElementsAre(0, 512, 0, 512));
}

TEST(AssignMemory, EachStartsWhereAnAllocationCould) {
  EXPECT_THAT(offsets_in_chain({1, 257, 300}), ElementsAre(512, 0, 512));
}

TEST(AssignMemory, TheLargestComesFirstSoThatASmallOneIsNotInItsWay) {
  EXPECT_THAT(offsets_in_chain({256, 256, 256, 1024}), ElementsAre(0, 256, 1024, 0));
}

TEST(AssignMemory, TwoSmallOnesLeaveRoomForALargerOne) {
  const passes::Schedule schedule =
      schedule_of(2, {256, 256, 256, 512},
                  {{{}, {0}, {2, 3}}, {{}, {2, 3}, {4}}, {{}, {4}, {5}}, {{}, {5}, {1}}});
  EXPECT_THAT(passes::assign_offsets(schedule), ElementsAre(0, 256, 512, 0));
}

TEST(AssignMemory, AStepOverwritesWhatItReadsLastIfThatHasTheSameSize) {
  EXPECT_THAT(offsets_in_chain({512, 512, 512}, true), ElementsAre(0, 0, 0));
  EXPECT_THAT(offsets_in_chain({512, 1024}, true), ElementsAre(1024, 0));
}

TEST(AssignMemory, AStepDoesNotOverwriteWhatALaterOneReads) {
  passes::Schedule schedule = chain_through({512, 512}, true);
  schedule.steps.back().reads = {2, 3};
  EXPECT_THAT(passes::assign_offsets(schedule), ElementsAre(0, 512));
}

TEST(AssignMemory, AWorkspacePastTheLimitIsRefused) {
  EXPECT_THAT(error_of([] {
                offsets_in_chain({limits::tensor_bytes / 2 + 1, limits::tensor_bytes / 2 + 1});
              }),
              testing::StartsWith("limit: the intermediate results"));
}

TEST(AssignMemory, TemporariesThatAreAliveTogetherNeverOverlap) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 200; ++trial) {
    Dims bytes(20);
    for (std::int64_t& each : bytes) each = static_cast<std::int64_t>(random() % 3000);
    passes::Schedule schedule = chain_through(bytes);
    for (std::size_t i = 2; i < schedule.steps.size(); ++i)
      schedule.steps[i].reads.push_back(2 + random() % (i - 1));
    const Dims offsets = passes::assign_offsets(schedule);
    const std::vector<passes::Lifetime> lifetimes = passes::lifetimes_of(schedule);
    for (std::size_t later = 0; later < bytes.size(); ++later) {
      for (std::size_t earlier = 0; earlier < later; ++earlier) {
        const std::int64_t end =
            std::min(offsets[earlier] + bytes[earlier], offsets[later] + bytes[later]);
        ASSERT_TRUE(lifetimes[earlier].last < lifetimes[later].first ||
                    end <= std::max(offsets[earlier], offsets[later]))
            << "trial " << trial << ": " << earlier << " and " << later;
      }
    }
  }
}

TEST(AssignMemory, ARowKernelWorksInPlaceAndAProductDoesNot) {
  expect_after("assign-memory", R"(
    x = f32[16, 16]
    a = matmul(x, x)
    b = softmax(a) axis=0
    c = matmul(b, x)
    y = matmul(c, x)
    return y)",
               R"(
    @2: 1024 bytes at 1024
    @3: 1024 bytes at 0
    @4: 1024 bytes at 0
    kiln_contract_fma_f32 reads @0, writes @4
    kiln_reduce_max_subtract_softmax_weight_sum_reciprocal reads @4, writes @3
    kiln_contract_fma_f32 reads @0 @3, writes @2
    kiln_contract_fma_f32 reads @0 @2, writes @1)");
}

TEST(AssignMemory, TheWorkspaceDoesNotGrowWithDepth) {
  const auto workspace = [](int layers) {
    return planned("w, x0 = f32[16, 16]\n" + repeated(layers, "x{1} = matmul(x{0}, w)") +
                   "return x" + std::to_string(layers))
        .workspace_bytes;
  };
  EXPECT_EQ(workspace(1), 0);
  EXPECT_EQ(workspace(3), 2 * 1024);
  EXPECT_EQ(workspace(30), 2 * 1024);
}

TEST(Aliasing, AnOutputMayReplaceAnInputElementForElement) {
  EXPECT_EQ(outcome_in_place("x = f32[8, 8]\ny = exp(x)\nreturn y"), Outcome::right);
  EXPECT_EQ(outcome_in_place("x = f32[8, 8]\ny = softmax(x)\nreturn y"), Outcome::right);
  EXPECT_EQ(outcome_in_place("a, b = f32[8, 8]\np = matmul(b, b)\ny = add(a, p)\nreturn y"),
            Outcome::right);
}

TEST(Aliasing, AnOutputMayReplaceAnInputThatNothingReadsAnyMore) {
  EXPECT_EQ(outcome_in_place("x = f32[8, 8]\np = matmul(x, x)\ny = matmul(p, p)\nreturn y"),
            Outcome::right);
  EXPECT_EQ(outcome_in_place("a, b = f32[8]\ny = exp(b)\nreturn y"), Outcome::right);
}

TEST(Aliasing, AnInputThatIsReadAtOtherIndicesIsOverwritten) {
  for (const char* listing :
       {"x = f32[8, 8]\ny = transpose(x)\nreturn y",
        "x = f32[8]\nr = reverse(x)\ny = add(x, r)\nreturn y",
        "x = f32[8]\ny = exp(x)\nreturn y strides=[2]",
        "x = f16[8]\ny = cast(x) dtype=f32\nreturn y",
        "x = f32[8, 8]\ny = sum(x) axes=[1]\nreturn y", "x = i32[8]\ny = gather(x, x)\nreturn y"})
    EXPECT_EQ(outcome_in_place(listing), Outcome::overwritten) << listing;
}

TEST(Aliasing, AnInputThatALaterKernelReadsIsOverwritten) {
  EXPECT_EQ(outcome_in_place("x = f32[8, 8]\ny = exp(x)\nz = matmul(x, y)\nreturn y, z"),
            Outcome::overwritten);
}

TEST(Aliasing, AProductMayNotWriteOverItsOperand) {
  EXPECT_EQ(outcome_in_place("x = f32[8, 8]\np = matmul(x, x)\ny = add(x, p)\nreturn y"),
            Outcome::operand_overwritten);
}

}  // namespace
}  // namespace kiln::test
