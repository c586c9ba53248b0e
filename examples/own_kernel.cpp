// Compiles and launches a kernel of your own: a sum of each row, by shuffles and shared memory.
// The same source runs on NVIDIA, on AMD and on the CPU, and is compiled only on the first run.

#include <kiln/kiln.h>

#include <iostream>
#include <numeric>
#include <vector>

constexpr const char* source = R"(
#include <kiln/platform.h>

template <class T, int Threads>
__global__ void row_sums(const T* rows, T* sums, int length) {
  T sum = 0;
  for (int i = threadIdx.x; i < length; i += Threads) sum += rows[blockIdx.x * length + i];
  for (int mask = kiln::wave_size / 2; mask > 0; mask /= 2) sum += kiln::shuffle_xor(sum, mask);

  __shared__ T wave_sums[Threads / kiln::wave_size];
  if (kiln::lane_index() == 0) wave_sums[threadIdx.x / kiln::wave_size] = sum;
  __syncthreads();

  if (threadIdx.x == 0) {
    T total = 0;
    for (T part : wave_sums) total += part;
    sums[blockIdx.x] = total;
  }
})";

int main() try {
  constexpr int rows = 3;
  constexpr int length = 1000;
  std::vector<int> values(std::size_t{rows} * length);
  std::iota(values.begin(), values.end(), 0);

  const kiln::Runtime runtime;
  const kiln::Tensor x = runtime.tensor(values, {rows, length});
  const kiln::Tensor sums = runtime.empty({kiln::DType::int32, {rows}});

  const kiln::Module module =
      runtime.compile({.source = source, .kernels = {"row_sums<int, 256>"}});
  module.function("row_sums<int, 256>").launch({.grid = rows, .block = 256}, x, sums, length);

  std::cout << "device: " << runtime.device().id << "\nrow sums:";
  for (const int sum : sums.to_vector<int>()) std::cout << ' ' << sum;
  std::cout << '\n';
} catch (const kiln::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
