#include "tests/passes/listing.h"

namespace kiln::test {
namespace {

using passes::Executable;
using passes::Variant;
using testing::IsEmpty;
using testing::MatchesRegex;
using testing::Pair;

std::string equal_layers(int count) {
  return "x0 = f16[64, 64]\n" +
         repeated(count,
                  "w{1} = f16[64, 64]\nn{1} = log_softmax(x{0})\np{1} = matmul(n{1}, w{1})\n"
                  "x{1} = relu(p{1})") +
         "return x" + std::to_string(count);
}

/// The first and the last kernel have one problem.
constexpr std::string_view two_equal_maps = R"(
    x = f32[1024, 1024]
    a = exp(x)
    b = cumsum(a) axis=1
    y = exp(b)
    return y)";

std::vector<std::string> tunable_names(const Executable& executable, std::string_view start = "") {
  std::vector<std::string> names;
  for (const Tunable& tunable : executable.kernels.tunables) {
    if (tunable.name.starts_with(start)) names.push_back(tunable.name);
  }
  return names;
}

Dims threads_of_maps(const Executable& executable) {
  return {executable.dispatches.front().geometry.block[0],
          executable.dispatches.back().geometry.block[0]};
}

TEST(Configure, EachTaskBecomesAStep) {
  expect_after("configure", R"(
    x = f32[8, 8]
    a = exp(x)
    y = sum(a) axes=[1]
    z = matmul(x, x)
    return y, z)",
               R"(
    kiln_reduce_exp_sum_f32 reads @0, writes @1
    kiln_contract_fma_f32 reads @0, writes @2)");
}

TEST(Configure, AHelperKernelAndItsScratchBelongToTheirStep) {
  EXPECT_THAT(
      text_after("configure", lowered("x = f32[4000000]\ny = sum(x)\nreturn y")),
      MatchesRegex("@2: [0-9]+ bytes\nkiln_[^ ]+ then kiln_[^ ]+ reads @0, writes @1 @2\n"));
}

TEST(Configure, EqualLayersShareTheirKernelsAndTunableParameters) {
  // The first and the last layer fuse differently, since each has only one neighbour.
  const Executable two = planned(equal_layers(2));
  const Executable six = planned(equal_layers(6));
  EXPECT_EQ(six.dispatches.size(), 3 * two.dispatches.size());
  EXPECT_EQ(six.kernels.sources.size(), two.kernels.sources.size());
  EXPECT_EQ(tunable_names(six), tunable_names(two));
}

TEST(Configure, TasksThatShareAKernelKeepTheirOwnNumbers) {
  const Executable executable = planned(R"(
    x = f32[8, 8]
    a = scale(x) scale=2
    b = cumsum(a) axis=1
    y = scale(b) scale=3
    return y)");
  const passes::Dispatch& first = executable.dispatches.front();
  const passes::Dispatch& last = executable.dispatches.back();
  EXPECT_EQ(first.source, last.source);
  EXPECT_THAT(first.words, testing::Contains(std::bit_cast<std::uint32_t>(2.0F)));
  EXPECT_THAT(last.words, testing::Contains(std::bit_cast<std::uint32_t>(3.0F)));
  EXPECT_THAT(first.operators, ElementsAre(0));
  EXPECT_THAT(last.operators, testing::Contains(2));
}

TEST(Configure, ADynamicKernelServesOtherExtents) {
  const auto source = [](int rows, Variant variant) {
    const std::string listing = "x = f32[" + std::to_string(rows) + ", 64]\ny = exp(x)\nreturn y";
    return planned(listing, {}, variant).kernels.sources.at(0).source;
  };
  EXPECT_EQ(source(40, Variant::dynamic), source(41, Variant::dynamic));
  EXPECT_NE(source(40, Variant::exact), source(41, Variant::exact));
}

TEST(Configure, AParametersNameDependsOnItsProblemAlone) {
  const auto names = [](std::string_view listing, Variant variant = Variant::exact) {
    return tunable_names(planned(listing, {}, variant), "map.threads");
  };
  const std::vector<std::string> in_graph = names(two_equal_maps);
  EXPECT_THAT(in_graph, ElementsAre(MatchesRegex("map\\.threads@[0-9a-z]{8}")));
  EXPECT_EQ(names(two_equal_maps, Variant::any_alignment), in_graph);
  EXPECT_EQ(names("x = f32[1024, 1024] align=4\ny = exp(x)\nreturn y"), in_graph);
  EXPECT_NE(names("x = f32[1024, 1024]\ny = sin(x)\nreturn y"), in_graph);
  EXPECT_NE(names("x = f32[1024, 1000]\ny = exp(x)\nreturn y"), in_graph);
}

TEST(Configure, ANameByProblemSetsEveryKernelWithThatProblem) {
  const std::string name = tunable_names(planned(two_equal_maps), "map.threads").at(0);
  const Executable tuned = planned(two_equal_maps, {.given = {{name, "512"}}});
  EXPECT_THAT(threads_of_maps(tuned), ElementsAre(512, 512));
  EXPECT_THAT(tuned.kernels.unused, IsEmpty());
}

TEST(Configure, ANameByPositionSetsOneKernel) {
  const std::int64_t usual = threads_of_maps(planned(two_equal_maps))[0];
  ASSERT_NE(usual, 512);
  EXPECT_THAT(threads_of_maps(planned(two_equal_maps, {.given = {{"map.threads", "512"}}})),
              ElementsAre(512, usual));
  EXPECT_THAT(threads_of_maps(planned(two_equal_maps, {.given = {{"map.threads.2", "512"}}})),
              ElementsAre(usual, 512));
}

TEST(Configure, ParametersAreListedByPositionWhereThatIsAskedFor) {
  const passes::Tunings tunings{.names_position = [](std::string_view) { return true; }};
  EXPECT_THAT(tunable_names(planned(two_equal_maps, tunings), "map.threads"),
              ElementsAre("map.threads", "map.threads.2"));
}

TEST(Configure, AProblemsStoredTuningTakesThePlaceOfWhatIsGiven) {
  const auto stored = [](const std::string& problem) {
    return problem.starts_with("map ") ? std::optional(Tuning{{"map.threads", "128"}})
                                       : std::nullopt;
  };
  const Executable tuned = planned(two_equal_maps, {{{"map.threads", "512"}}, stored});
  EXPECT_THAT(threads_of_maps(tuned), ElementsAre(128, 128));
}

TEST(Configure, ASettingThatNoKernelCanTakeIsReportedAndChangesNothing) {
  const Executable tuned =
      planned(two_equal_maps, {.given = {{"map.threads", "7"}, {"map.threads.3", "512"}}});
  EXPECT_EQ(threads_of_maps(tuned), threads_of_maps(planned(two_equal_maps)));
  EXPECT_THAT(tuned.kernels.unused,
              ElementsAre(Pair("map.threads", "7"), Pair("map.threads.3", "512")));
}

}  // namespace
}  // namespace kiln::test
