// Generates text with the model that export.py writes. It takes and prints token ids.
//
//     generate_text FOLDER COUNT TEMPERATURE SEED TOKEN...
//
// A temperature of 0 is greedy. The cache, the position and the sampling all stay on the device.

#include <kiln/kiln.h>

#include <algorithm>
#include <iostream>
#include <span>
#include <string>
#include <vector>

namespace {

void generate(const std::vector<std::string>& words) {
  const std::int64_t count = std::stoll(words[1]);
  const std::int64_t seed = std::stoll(words[3]);
  std::vector<std::int64_t> prompt;
  for (const std::string& word : std::span(words).subspan(4)) prompt.push_back(std::stoll(word));

  const kiln::Runtime runtime;
  const kiln::Model model(runtime, words[0]);
  const std::int64_t context = model.state().at("keys0").shape()[2];
  if (std::ssize(prompt) + count - 1 > context)
    throw std::length_error("the cache holds only " + std::to_string(context) + " tokens");
  model.state().at("seed").write(std::as_bytes(std::span(&seed, 1)));
  const kiln::Tensor temperature = runtime.tensor<float>({std::stof(words[2])}, {});
  const auto step = [&](const kiln::Tensor& tokens) {
    return model.run({{"tokens", tokens}, {"temperature", temperature}}).at("next");
  };

  const std::int64_t chunk = std::get<kiln::TensorSpec>(model.inputs().at("tokens")).shape[0];
  kiln::Tensor next;
  for (auto start = prompt.begin(); start != prompt.end();) {
    const std::int64_t length = std::min(chunk, prompt.end() - start);
    next = step(runtime.tensor(std::vector(start, start + length), {length}));
    start += length;
  }
  for (std::int64_t made = 1; made <= count; ++made) {
    std::cout << next.to_vector<std::int64_t>()[0] << (made < count ? ' ' : '\n') << std::flush;
    if (made < count) next = step(next);
  }
}

}  // namespace

int main(int count, char** arguments) {
  if (count < 6) {
    std::cerr << "usage: generate_text FOLDER COUNT TEMPERATURE SEED TOKEN...\n";
    return 2;
  }
  try {
    generate({arguments + 1, arguments + count});
  } catch (const std::exception& error) {
    std::cerr << "generate_text: " << error.what() << '\n';
    return 1;
  }
}
