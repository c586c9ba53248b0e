// Calls operators from a program: by name, and through a prepared plan.

#include <kiln/kiln.h>

#include <iostream>

void print(const char* label, const kiln::Tensor& tensor) {
  std::cout << label << ':';
  for (const float value : tensor.to_vector<float>()) std::cout << ' ' << value;
  std::cout << '\n';
}

int main() try {
  const kiln::Runtime runtime;
  std::cout << "device: " << runtime.device().id << '\n';

  const kiln::Tensor x = runtime.tensor<float>({-3, -2, -1, 1, 2, 3}, {2, 3});
  const kiln::Tensor bias = runtime.tensor<float>({1, 0, -1}, {3});

  // By name. The bias is broadcast over the rows, and the output is allocated.
  const kiln::Tensor y = runtime.call("add", {x, bias});
  print("x + bias", y);

  // Prepared: all the work but the launch is done once. This one writes over its input.
  const kiln::Plan activate = runtime.prepare("leaky_relu", {y.spec()}, {{"alpha", 0.5}});
  activate.launch({y}, {y});
  print("leaky_relu", y);
} catch (const kiln::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
