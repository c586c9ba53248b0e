#include "tests/support/support.h"

namespace kiln::test {
namespace {

using ConstantTensors = OnDevice;
KILN_ON_EVERY_DEVICE(ConstantTensors);

/// (x * weights * 2) * scale, for any number of rows up to 3.
Plan scaled_product(const Runtime& runtime, const Tensor& weights, const Tensor& scale) {
  const Graph graph;
  const Node doubled = graph.call("multiply", {graph.constant(weights), 2});
  const Node x = graph.input(TensorSpec{DType::float32, {graph.length("n", 1, 3), 2}});
  const Node product = graph.call("matmul", {x, doubled});
  const Node y = graph.call("multiply", {product, graph.constant(scale)});
  return runtime.prepare(graph, {graph.call("add", {y, graph.input(1.0)})});
}

std::vector<float> result_of(const Runtime& runtime, const Plan& plan) {
  const Tensor y = runtime.empty({DType::float32, {1, 2}});
  plan.launch({runtime.tensor<float>({1, 1}, {1, 2}), 0.5}, {y});
  return y.to_vector<float>();
}

TEST_P(ConstantTensors, AreFoldedOnceAndThenLetGo) {
  const Tensor memory = runtime().tensor<float>({1, 2, 3, 4}, {2, 2});
  auto owner = std::make_shared<char>();
  const std::weak_ptr<char> watched = owner;
  const Plan plan =
      scaled_product(runtime(), runtime().wrap(memory.data(), memory.spec(), std::move(owner)),
                     runtime().tensor<float>({1, -1}, {2}));
  EXPECT_TRUE(watched.expired());
  memory.write(std::vector<std::byte>(16));
  EXPECT_THAT(result_of(runtime(), plan), ElementsAre(8.5, -11.5));
}

TEST_P(ConstantTensors, AreSharedByPlansThatFoldThemAlike) {
  const Tensor weights = runtime().tensor<float>({1, 2, 3, 4}, {2, 2});
  const Tensor scale = runtime().tensor<float>({1, -1}, {2});
  const Plan first = scaled_product(runtime(), weights, scale);
  // Only a plan that folds again could see this.
  weights.write(std::vector<std::byte>(16));
  EXPECT_THAT(result_of(runtime(), scaled_product(runtime(), weights, scale)),
              ElementsAre(8.5, -11.5));
  EXPECT_THAT(result_of(runtime(), scaled_product(runtime(), weights.view({2, 2}), scale)),
              ElementsAre(0.5, 0.5));
}

}  // namespace
}  // namespace kiln::test
