// Results whose length depends on the data.

#include "cache/file.h"
#include "tests/support/support.h"

namespace kiln::test {
namespace {

using Lengths = OnDevice;
KILN_ON_EVERY_DEVICE(Lengths);

TEST_P(Lengths, ACallWaitsForThem) {
  const Tensor x = runtime().tensor<std::int32_t>({2, 2, 0, 3, 3, 3}, {6});
  const std::vector<Tensor> runs = runtime().call_many("run_length_encode", {x});
  ASSERT_EQ(runs.size(), 2);
  EXPECT_THAT(runs[0].to_vector<std::int32_t>(), ElementsAre(2, 0, 3));
  EXPECT_THAT(runs[1].to_vector<std::int64_t>(), ElementsAre(2, 1, 3));
  EXPECT_THAT(runtime().call("lengths_range", {runs[0]}).to_vector<std::int32_t>(),
              ElementsAre(0, 1, 0, 1, 2));
}

TEST_P(Lengths, APlanNeedsThemFixed) {
  const Tensor x = runtime().tensor<std::int32_t>({2, 2, 0}, {3});
  EXPECT_THAT(error_of([&] { runtime().prepare("unique_consecutive", {x.spec()}); }),
              HasSubstr("the attribute 'size'"));
  EXPECT_THAT(error_of([&] {
                runtime().call_into("unique_consecutive", {x}, {runtime().empty(x.spec())});
              }),
              HasSubstr("the attribute 'size'"));

  const Plan plan = runtime().prepare("unique_consecutive", {x.spec()}, {{"size", 1}});
  const std::vector outputs = {runtime().empty(plan.outputs()[0]),
                               runtime().empty(plan.outputs()[1])};
  plan.launch({x}, outputs);
  EXPECT_THAT(outputs[0].to_vector<std::int32_t>(), ElementsAre(2));
  EXPECT_THAT(outputs[1].to_vector<std::int64_t>(), ElementsAre(2));
}

TEST(RecordedLengths, ReplayWithNoCompiler) {
  const auto work = [](const Runtime& runtime) {
    const Tensor x =
        runtime.call("unique_consecutive", {runtime.tensor<std::int64_t>({2, 2, 3}, {3})});
    return runtime
        .call("sparse_to_dense", {x, runtime.call("full", {}, {{"shape", {2}}, {"value", 7}})})
        .to_vector<float>();
  };
  const Folder folder;
  Options recording = options_for("host");
  recording.record = folder.path() / "record";
  work(Runtime(recording));
  Options options{.device = "host", .cache_dir = folder.path(), .specialize = Specialize::dynamic};
  EXPECT_TRUE(warm(cache::read_file(*recording.record), {}, options).failures.empty());
  options.no_compile = true;
  EXPECT_THAT(work(Runtime(options)), ElementsAre(0, 0, 7, 7));
}

}  // namespace
}  // namespace kiln::test
