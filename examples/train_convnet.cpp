// Trains a small convolutional network to tell bars that lie from bars that stand. One plan holds a
// whole step: the forward pass, the gradients and the update.

#include <kiln/kiln.h>

#include <cstdint>
#include <iostream>
#include <random>

constexpr std::int64_t batch = 32, side = 12, filters = 8, classes = 2;
constexpr double learning_rate = 0.2;

/// Noise, with one bright row or column in each image.
std::pair<kiln::Tensor, kiln::Tensor> draw_batch(const kiln::Runtime& runtime,
                                                 std::mt19937& random) {
  std::normal_distribution<float> noise(0, 0.3F);
  std::vector<float> images(batch * side * side);
  std::vector<std::int64_t> labels(batch);
  for (float& pixel : images) pixel = noise(random);
  for (std::int64_t i = 0; i < batch; ++i) {
    labels[i] = static_cast<std::int64_t>(random() % classes);
    const auto line = static_cast<std::int64_t>(random() % side);
    for (std::int64_t at = 0; at < side; ++at)
      images[i * side * side + (labels[i] == 0 ? line * side + at : at * side + line)] += 1;
  }
  return {runtime.tensor(images, {batch, 1, side, side}), runtime.tensor(labels, {batch})};
}

/// From the images, the labels and the weights, to the loss and the next weights.
kiln::Plan prepare_step(const kiln::Runtime& runtime, const std::vector<kiln::Tensor>& weights) {
  const kiln::Graph graph;
  const kiln::Node images =
      graph.input(kiln::TensorSpec{kiln::DType::float32, {batch, 1, side, side}});
  const kiln::Node labels = graph.input(kiln::TensorSpec{kiln::DType::int64, {batch}});
  const kiln::Node kernel = graph.input(weights[0].spec());
  const kiln::Node bias = graph.input(weights[1].spec());
  const kiln::Node dense = graph.input(weights[2].spec());

  const kiln::Attributes padded = {{"pads", 1}};
  const kiln::Attributes halves = {{"kernel", side / 2}};
  const kiln::Node responses = graph.call("conv", {images, kernel, bias}, padded);
  const kiln::Node active = graph.call("relu", {responses});
  const kiln::Node pooled = graph.call("max_pool", {active}, halves);
  const kiln::Node features = graph.call("reshape", {pooled}, {{"shape", {batch, -1}}});
  const kiln::Node scores = graph.call("matmul", {features, dense});
  const kiln::Node truth = graph.call("one_hot", {labels}, {{"depth", classes}});
  const kiln::Node shares = graph.call("scale", {truth}, {{"scale", -1.0 / batch}});
  const kiln::Node loss =
      graph.call("sum", {graph.call("multiply", {graph.call("log_softmax", {scores}), shares})});

  // Each gradient takes the one that comes in, and then its operator's own inputs.
  const kiln::Node by_scores = graph.call("log_softmax_backward", {shares, scores});
  const std::vector<kiln::Node> of_matmul =
      graph.call_many("matmul_backward", {by_scores, features, dense});
  const kiln::Node by_pooled = graph.call("reshape", {of_matmul[0]}, {{"shape", pooled.shape()}});
  const kiln::Node by_active = graph.call("max_pool_backward", {by_pooled, active}, halves);
  const kiln::Node by_responses = graph.call("relu_backward", {by_active, responses});
  const std::vector<kiln::Node> of_conv =
      graph.call_many("conv_backward", {by_responses, images, kernel, bias}, padded);

  const auto updated = [&](const kiln::Node& weight, const kiln::Node& gradient) {
    return graph.call("subtract", {weight, graph.call("multiply", {gradient, learning_rate})});
  };
  return runtime.prepare(graph, {loss, updated(kernel, of_conv[1]), updated(bias, of_conv[2]),
                                 updated(dense, of_matmul[1])});
}

int main() try {
  const kiln::Runtime runtime;
  std::mt19937 random(1);
  const auto small_weights = [&](const kiln::Dims& shape) {
    return runtime.call("random_normal", {}, {{"shape", shape}, {"std", 0.2}, {"seed", random()}});
  };
  std::vector weights = {small_weights({filters, 1, 3, 3}), small_weights({filters}),
                         small_weights({4 * filters, classes})};
  const kiln::Plan step = prepare_step(runtime, weights);

  std::vector<float> losses;
  for (int number = 0; number <= 60; ++number) {
    const auto [images, labels] = draw_batch(runtime, random);
    std::vector<kiln::Tensor> outputs;
    for (const kiln::TensorSpec& spec : step.outputs()) outputs.push_back(runtime.empty(spec));
    step.launch({images, labels, weights[0], weights[1], weights[2]}, outputs);
    weights.assign(outputs.begin() + 1, outputs.end());
    if (number % 20 != 0) continue;
    losses.push_back(outputs[0].to_vector<float>()[0]);
    std::cout << "step " << number << ": loss " << losses.back() << '\n';
  }
  return losses.back() < losses.front() / 3 ? 0 : 1;
} catch (const kiln::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
