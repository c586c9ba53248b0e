// Camera frames to a network's input, in one kernel: bytes in NHWC become a mirrored, normalised
// float16 batch in NCHW.

#include <kiln/kiln.h>

#include <cmath>
#include <cstdint>
#include <iostream>
#include <random>

int main() try {
  constexpr std::int64_t frames = 4, height = 360, width = 640, colours = 3;
  const std::vector<float> means = {123.7F, 116.3F, 103.5F};
  const std::vector<float> deviations = {58.4F, 57.1F, 57.4F};
  std::vector<std::uint8_t> pixels(frames * height * width * colours);
  std::minstd_rand noise;
  for (std::uint8_t& pixel : pixels) pixel = static_cast<std::uint8_t>(noise());

  const kiln::Runtime runtime;
  const kiln::Tensor batch = runtime.tensor(pixels, {frames, height, width, colours});
  const kiln::Tensor mean = runtime.tensor(means, {colours});
  const kiln::Tensor deviation = runtime.tensor(deviations, {colours});

  const kiln::Graph graph;
  kiln::Node x = graph.input(batch.spec());
  x = graph.call("subtract", {x, graph.input(mean.spec())});
  x = graph.call("divide", {x, graph.input(deviation.spec())});
  x = graph.call("reverse", {x}, {{"axes", {2}}});
  x = graph.call("transpose", {x}, {{"axes", {0, 3, 1, 2}}});
  x = graph.call("cast", {x}, {{"dtype", kiln::DType::float16}});
  const kiln::Plan plan = runtime.prepare(graph, {x});
  const kiln::Stats stats = runtime.stats();

  // This is all that each batch costs.
  const kiln::Tensor input = runtime.empty(plan.outputs()[0]);
  plan.launch({batch, mean, deviation}, {input});

  const auto found =
      runtime.call("cast", {input}, {{"dtype", kiln::DType::float32}}).to_vector<float>();
  float worst = 0;
  for (std::size_t i = 0; i < pixels.size(); ++i) {
    const std::size_t colour = i % colours;
    const std::size_t column = i / colours % width;
    const std::size_t row = i / (colours * width) % height;
    const std::size_t frame = i / (colours * width * height);
    const float value =
        found[((frame * colours + colour) * height + row) * width + (width - 1 - column)];
    worst = std::max(worst, std::abs(value - (static_cast<float>(pixels[i]) - means[colour]) /
                                                 deviations[colour]));
  }
  std::cout << stats.compiled + stats.cache_hits << " kernel on " << runtime.device().id
            << "; the largest error is " << worst << '\n';
  return worst < 1e-3F ? 0 : 1;
} catch (const kiln::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
