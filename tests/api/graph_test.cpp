#include <cmath>

#include "cache/file.h"
#include "tests/support/support.h"

namespace kiln::test {
namespace {

using Graphs = OnDevice;
KILN_ON_EVERY_DEVICE(Graphs);

TEST_P(Graphs, TakeInputsNumbersAndConstantsInAnyOrder) {
  const Graph graph;
  const Node x = graph.input(TensorSpec{DType::float32, {2, 2}});
  const std::vector<Node> columns =
      graph.call_many("split", {graph.call("multiply", {x, 10})}, {{"axis", 1}, {"parts", 2}});
  const Node shifted = graph.call("add", {columns[1], graph.input(1.0)});
  const Node total = graph.call("sum", {shifted});
  EXPECT_THAT(shifted.shape(), ElementsAre(2, 1));

  const Plan plan = runtime().prepare(graph, {total, shifted});
  const std::vector outputs = {runtime().empty(plan.outputs()[0]),
                               runtime().empty(plan.outputs()[1])};
  plan.launch({runtime().tensor<float>({1, 2, 3, 4}, {2, 2}), 0.5}, outputs);
  EXPECT_THAT(outputs[0].to_vector<float>(), ElementsAre(61));
  EXPECT_THAT(outputs[1].to_vector<float>(), ElementsAre(20.5, 40.5));
}

TEST_P(Graphs, APreparedRequestTakesOtherNumbersThanItWasWrittenWith) {
  PreparedRequest request = prepare_request(runtime(), R"({"inputs": {"x": [1.0, 2.0]}, "ops": [
      {"op": "multiply", "inputs": ["x", 3.0], "outputs": ["p"]},
      {"op": "add", "inputs": ["p", [10.0, 20.0]], "outputs": ["y"]}]})");
  ASSERT_EQ(request.inputs.size(), 3);
  for (const float factor : {3.0F, -1.0F, 3.0F}) {
    request.inputs[1] = Scalar(factor);
    request.plan.launch(request.inputs, request.outputs);
    EXPECT_THAT(request.outputs[0].to_vector<float>(), ElementsAre(10 + factor, 20 + 2 * factor));
  }
}

TEST(GraphBuilder, ChecksEachCallAsItIsAdded) {
  const Graph graph;
  const Node x = graph.input(TensorSpec{DType::float32, {2}});
  EXPECT_THAT(error_of([&] {
                graph.call("add", {x, graph.input(TensorSpec{DType::float32, {3}})});
              }),
              HasSubstr("do not broadcast"));
  EXPECT_THAT(error_of([&] { Graph().call("abs", {x}); }), HasSubstr("another graph"));
}

TEST(GraphBuilder, IsRecordedWithItsConstants) {
  const Folder folder;
  const Graph graph;
  const Node y = graph.call(
      "maximum",
      {graph.call("scale", {graph.call("add", {graph.input(TensorSpec{DType::int8, {5}}), 3})}),
       7});
  Runtime({.device = "host", .cache_dir = "", .record = folder.path() / "record"})
      .prepare(graph, {y});
  const Options options{.device = "host", .cache_dir = folder.path()};
  warm(cache::read_file(folder.path() / "record"), {}, options);
  const Runtime replay(options);
  replay.prepare(graph, {y});
  EXPECT_EQ(replay.stats().compiled, 0);
}

TEST_P(Graphs, UseTheCallersWorkspace) {
  const Tensor x = runtime().tensor(std::vector(1 << 20, 1.0F), {1 << 20});
  const Plan plan = runtime().prepare("sum", {x.spec()});
  ASSERT_GT(plan.workspace_bytes(), 0);
  const std::vector<std::uint8_t> untouched(plan.workspace_bytes(), 0x7b);
  const Tensor workspace = runtime().tensor(untouched, {std::ssize(untouched)});
  const Tensor total = runtime().empty(plan.outputs()[0]);
  plan.launch({x}, {total}, {}, workspace.data());
  EXPECT_THAT(total.to_vector<float>(), ElementsAre(1 << 20));
  EXPECT_NE(workspace.to_vector<std::uint8_t>(), untouched);
}

TEST_P(Graphs, ABadIndexSurfacesOnItsOwnStreamOnly) {
  const Stream guilty = runtime().create_stream();
  const Stream innocent = runtime().create_stream();
  const Tensor x = runtime().tensor<int>({5, 6}, {2});
  const Tensor indices = runtime().tensor<int>({2, 1}, {2});
  runtime().call("gather", {x, indices}, {}, guilty);
  guilty.record().synchronize();
  EXPECT_THAT(
      runtime().call("gather", {x, indices.view({1}, {}, 1)}, {}, innocent).to_vector<int>(),
      ElementsAre(6));
  EXPECT_THAT(error_of([&] { guilty.check(); }), HasSubstr("the index 2 is out of range"));
  EXPECT_EQ(error_of([&] { guilty.synchronize(); }), "no error");
}

TEST_P(Graphs, AGatherOrAReductionMayNotOverwriteItsInput) {
  const Tensor x = runtime().tensor<int>({1, 0}, {2});
  EXPECT_THAT(error_of([&] { runtime().call_into("gather", {x, x}, {x}); }), HasSubstr("overlaps"));
  EXPECT_THAT(error_of([&] { runtime().call_into("max", {x}, {x.view({})}); }),
              HasSubstr("overlaps"));
}

TEST_P(Graphs, TheLastRowOfANormPast32BitIndices) {
  if (on_host() || runtime().device().memory_bytes < std::uint64_t{24} << 30)
    GTEST_SKIP() << "it needs a GPU with 24 GiB";
  constexpr std::int64_t rows = 1048577;
  constexpr std::int64_t length = 4096;
  std::vector<float> starts(rows);
  std::vector<float> ramp(length);
  starts.back() = 100;
  double squares = 0;
  for (std::int64_t i = 0; i < length; ++i)
    squares += std::pow(100 + (ramp[i] = static_cast<float>(i % 64)), 2);
  const Tensor x = runtime().empty({DType::float16, {rows, length}});
  runtime().call_into("add",
                      {runtime().tensor(starts, {rows, 1}), runtime().tensor(ramp, {length})}, {x});
  const Tensor last = runtime().call("rms_norm", {x}).view({length}, {}, (rows - 1) * length);
  const std::vector<float> found =
      runtime().call("cast", {last}, {{"dtype", DType::float32}}).to_vector<float>();
  for (std::int64_t i = 0; i < length; ++i)
    ASSERT_NEAR(found[i], (100 + ramp[i]) / std::sqrt(squares / length), 1e-3);
  EXPECT_THAT(runtime().call("argmax", {x}).to_vector<std::int64_t>(),
              ElementsAre((rows - 1) * length + 63));
}

}  // namespace
}  // namespace kiln::test
