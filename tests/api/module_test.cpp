#include <numeric>
#include <thread>

#include "tests/support/support.h"

namespace kiln::test {
namespace {

using OwnKernel = OnDevice;
KILN_ON_EVERY_DEVICE(OwnKernel);

Source kernels() {
  return {.source = R"(
#include <kiln/platform.h>
#include "lib/outer.h"

struct Odd { char tag; double weight; short counts[3]; };
extern "C" __global__ void mixed(char a, Odd odd, short b, double* out, float c) {
  *out = a + odd.tag + odd.weight + odd.counts[2] + b + c + OFFSET + nested;
}

namespace blas {
template <class T, int Step>
__global__ void axpy(T a, const T* x, T* y) { y[threadIdx.x * Step] += a * x[threadIdx.x * Step]; }
}

__global__ void mirror(int* values, int count) {
  int* staged = kiln::dynamic_shared<int>();
  for (int i = threadIdx.x; i < count; i += blockDim.x) staged[i] = values[i];
  __syncthreads();
  for (int i = threadIdx.x; i < count; i += blockDim.x) values[i] = staged[count - 1 - i];
}

__global__ void rotate(double* values) { values[threadIdx.x] = kiln::shuffle(values[threadIdx.x], (kiln::lane_index() + 1) % kiln::wave_size); }

__global__ void count(int* total) {
  atomicAdd(total, threadIdx.x + 10 * threadIdx.y + 100 * blockIdx.y + 1000 * blockIdx.z);
})",
          .kernels = {"mixed", "blas::axpy<float, 2>", "mirror", "rotate", "count"},
          .headers = {{"lib/outer.h", "#include \"lib/inner.h\""},
                      {"lib/inner.h", "constexpr int nested = 64;"}},
          .options = {"-DOFFSET=128"}};
}

TEST_P(OwnKernel, TakesTemplateArguments) {
  const Tensor x = runtime().tensor<float>({1, 2, 3, 4}, {4});
  const Tensor y = runtime().tensor<float>({10, 20, 30, 40}, {4});
  runtime().compile(kernels()).function("blas::axpy<float,2>").launch({.block = 2}, 2.0F, x, y);
  EXPECT_THAT(y.to_vector<float>(), ElementsAre(12, 20, 36, 40));
}

TEST_P(OwnKernel, GetsArgumentsOfEveryAlignment) {
  struct Odd {
    char tag;
    double weight;
    std::array<short, 3> counts;
  };
  const Tensor out = runtime().empty({DType::float64, {}});
  runtime().compile(kernels()).function("mixed").launch({}, char{1}, Odd{2, 4, {0, 0, 8}},
                                                        short{16}, out, 32.0F);
  EXPECT_THAT(out.to_vector<double>(), ElementsAre(255));
}

TEST_P(OwnKernel, GetsAnArgumentThatIsAlignedLikeATensorMap) {
  struct alignas(64) Wide {
    int value;
  };
  const Tensor out = runtime().empty({DType::int32, {}});
  runtime()
      .compile({.source = "struct alignas(64) Wide { int value; };"
                          "__global__ void k(char a, Wide b, int* out) { *out = a + b.value; }",
                .kernels = {"k"}})
      .function("k")
      .launch({}, char{1}, Wide{2}, out);
  EXPECT_THAT(out.to_vector<int>(), ElementsAre(3));
}

TEST_P(OwnKernel, HasDynamicSharedMemoryPast48KiB) {
  constexpr int count = 15000;
  std::vector<int> values(count);
  std::iota(values.begin(), values.end(), 0);
  const Tensor x = runtime().tensor(values, {count});
  runtime().compile(kernels()).function("mirror").launch(
      {.block = 192, .shared_bytes = count * sizeof(int)}, x, count);
  EXPECT_EQ(x.to_vector<int>(), std::vector(values.rbegin(), values.rend()));
}

TEST_P(OwnKernel, ShufflesWithinAWave) {
  std::vector<double> values(128);
  std::iota(values.begin(), values.end(), 0.5);
  const Tensor x = runtime().tensor(values, {128});
  runtime().compile(kernels()).function("rotate").launch({.block = 128}, x);
  for (auto wave = values.begin(); wave != values.end(); wave += runtime().device().wave_size) {
    std::rotate(wave, wave + 1, wave + runtime().device().wave_size);
  }
  EXPECT_EQ(x.to_vector<double>(), values);
}

TEST_P(OwnKernel, RunsAGridOfThreeDimensions) {
  const Tensor total = runtime().tensor<int>({0}, {});
  const Function count = runtime().compile(kernels()).function("count");
  count.launch({.grid = {1, 2, 2}, .block = {2, 2}}, total);
  count.launch({.grid = 0}, total);
  EXPECT_THAT(total.to_vector<int>(), ElementsAre(8 * 1111));
}

TEST_P(OwnKernel, IsNotLaunchedWithWrongArguments) {
  const Module module = runtime().compile(kernels());
  const Function count = module.function("count");
  const Tensor total = runtime().tensor<int>({0}, {});
  EXPECT_THAT(error_of([&] { count.launch({}); }),
              HasSubstr("takes 1 argument(s), and was given 0"));
  EXPECT_THAT(error_of([&] { count.launch({}, 7); }),
              HasSubstr("has 4 bytes, where the kernel takes 8"));
  EXPECT_THAT(error_of([&] {
                count.launch({.block = {64, 64}}, total);
              }),
              HasSubstr("more than 1024 threads"));
  EXPECT_THAT(error_of([&] { count.launch({.grid = -1}, total); }), HasSubstr("out of range"));
  EXPECT_THAT(error_of([&] { count.launch({.shared_bytes = 1 << 20}, total); }),
              HasSubstr("shared memory"));
  EXPECT_THAT(error_of([&] { module.function("cuont"); }), HasSubstr("did you mean 'count'"));
  EXPECT_THAT(total.to_vector<int>(), ElementsAre(0));
}

TEST_P(OwnKernel, ACompileErrorCarriesTheLog) {
  try {
    runtime().compile(
        {.source = "__global__ void k() {\n  no_such_name = 1;\n}", .kernels = {"k"}});
    FAIL();
  } catch (const CompileError& error) {
    EXPECT_THAT(error.log(), HasSubstr("no_such_name"));
    EXPECT_THAT(error.log(), testing::ContainsRegex("[(:]2[):]"));
  }
}

TEST_P(OwnKernel, NamesAreNeverTakenForCodeOrPaths) {
  const auto refusal = [&](const Source& source) {
    return error_of([&] { runtime().compile(source); });
  };
  EXPECT_THAT(refusal({.source = "", .kernels = {"k); int x = (1"}}),
              HasSubstr("not a kernel's name"));
  EXPECT_THAT(refusal({.source = "", .kernels = {"k"}, .headers = {{"../x.h", ""}}}),
              HasSubstr("cannot name a header"));
  EXPECT_THAT(refusal({.source = "#include \"/tmp/x.h\"", .kernels = {"k"}}),
              HasSubstr("Source::headers"));
  EXPECT_THAT(refusal({.source = "", .kernels = {"k"}, .options = {"-I/tmp"}}),
              HasSubstr("is refused"));
}

TEST_P(OwnKernel, OutlivesItsRuntimeAndRunsFromANewThread) {
  Function count;
  Tensor total;
  {
    const Runtime second(options_for(GetParam()));
    count = second.compile(kernels()).function("count");
    total = second.tensor<int>({0}, {});
  }
  std::thread([&] { count.launch({.block = 4}, total); }).join();
  EXPECT_THAT(total.to_vector<int>(), ElementsAre(6));
}

}  // namespace
}  // namespace kiln::test
