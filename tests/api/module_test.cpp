#include <numeric>
#include <thread>

#include "runtime/targets/target.h"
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

TEST_P(OwnKernel, AScalarTakesItsParametersType) {
  const Function axpy = runtime().compile(kernels()).function("blas::axpy<float, 2>");
  EXPECT_THAT(axpy.parameters(), ElementsAre(testing::FieldsAre(4, DType::float32, false),
                                             testing::FieldsAre(8, std::nullopt, true),
                                             testing::FieldsAre(8, std::nullopt, true)));
  const Tensor x = runtime().tensor<float>({5}, {1});
  axpy.launch({}, Scalar(2), x, x);
  EXPECT_THAT(x.to_vector<float>(), ElementsAre(15));
  EXPECT_THAT(error_of([&] { axpy.launch({}, Scalar(1e300), x, x); }),
              HasSubstr("argument 0 of blas::axpy<float, 2>: the number 1e+300 does not fit"));
  EXPECT_THAT(error_of([&] { axpy.launch({}, 2.0F, Scalar(0), x); }), HasSubstr("takes a pointer"));
}

Source with_variables() {
  return {.source = R"(
__constant__ float weights[3];
namespace stats { __device__ int calls = 5; }
static __device__ int hidden;
namespace { __device__ short unnamed = 1; }
__global__ void weigh(float* out) {
  *out = weights[0] + weights[2] * stats::calls++ + hidden++ + unnamed++;
})",
          .kernels = {"weigh"}};
}

TEST_P(OwnKernel, SharesItsVariablesWithTheHost) {
  const Runtime fresh(options_for(GetParam()));
  const Module module = fresh.compile(with_variables());
  const std::array weights = {10.0F, 20.0F, 30.0F};
  module.variable("weights").write(std::as_bytes(std::span(weights)));
  const Tensor out = fresh.empty({DType::float32, {}});
  module.function("weigh").launch({}, out);
  EXPECT_THAT(out.to_vector<float>(), ElementsAre(161));
  EXPECT_THAT(module.variable("stats::calls", DType::int32).to_vector<int>(), ElementsAre(6));
  EXPECT_THAT(fresh.call("sum", {module.variable("weights", DType::float32)}).to_vector<float>(),
              ElementsAre(60));
  EXPECT_THAT(error_of([&] { module.variable("wieghts"); }), HasSubstr("did you mean 'weights'"));
  EXPECT_THAT(error_of([&] { module.variable("weights", DType::float64); }),
              HasSubstr("12 bytes, which is no whole number of float64"));
  if (GetParam() == "hip") return;  // Its loader does not see these.
  EXPECT_THAT(module.variable("hidden", DType::int32).to_vector<int>(), ElementsAre(1));
  EXPECT_THAT(module.variable("unnamed", DType::int16).to_vector<short>(), ElementsAre(2));
}

TEST_P(OwnKernel, AVariableBelongsToItsRuntimeAndOutlivesIt) {
  const auto calls_in = [](const Runtime& owner) {
    return owner.compile(with_variables()).variable("stats::calls", DType::int32);
  };
  std::optional<Runtime> first(options_for(GetParam()));
  const std::array nine = {9};
  calls_in(*first).write(std::as_bytes(std::span(nine)));
  const Tensor calls = calls_in(*first);
  first.reset();
  EXPECT_THAT(calls_in(Runtime(options_for(GetParam()))).to_vector<int>(), ElementsAre(5));
  EXPECT_THAT(calls.to_vector<int>(), ElementsAre(9));
}

TEST_P(OwnKernel, ReportsItsResourcesAndOccupancy) {
  const Function k = runtime()
                         .compile({R"(
__global__ void __launch_bounds__(128) k(float* x, int at) {
  __shared__ float staged[1024];
  float own[64];
  for (int i = 0; i < 64; ++i) own[i] = x[i];
  staged[threadIdx.x] = own[at];
  __syncthreads();
  x[threadIdx.x] = staged[at];
})",
                                   {"k"}})
                         .function("k");
  const Occupancy light = k.occupancy(128);
  EXPECT_GE(light.blocks_per_multiprocessor, 1);
  EXPECT_GT(light.blocks, light.blocks_per_multiprocessor);
  EXPECT_THAT(error_of([&] { k.occupancy(2048); }), HasSubstr("out of range"));
  if (on_host()) {
    EXPECT_THAT(k.resources(), testing::FieldsAre(0, 0, 0, 1024));
    return;
  }
  EXPECT_THAT(k.resources(), testing::FieldsAre(testing::Gt(0), 4096, testing::_, 128));
  EXPECT_THAT(k.occupancy(128, 56 << 10).blocks,
              testing::AllOf(testing::Gt(0), testing::Lt(light.blocks)));
  const Tensor x = runtime().empty({DType::float32, {256}});
  EXPECT_THAT(error_of([&] { k.launch({.block = 256}, x, 0); }),
              HasSubstr("blocks of 128 threads"));
}

TEST_P(OwnKernel, ACooperativeLaunchsBlocksWaitForEachOther) {
  const Function meet = runtime()
                            .compile({R"(
__global__ void meet(unsigned* arrived) {
  if (threadIdx.x != 0) return;
  atomicAdd(arrived, 1);
  while (atomicAdd(arrived, 0) < gridDim.x) {}
})",
                                      {"meet"}})
                            .function("meet");
  const Tensor arrived = runtime().tensor<unsigned>({0}, {});
  const std::int64_t most = meet.occupancy(256).blocks;
  meet.launch({.grid = most, .block = 256, .cooperative = true}, arrived);
  EXPECT_THAT(arrived.to_vector<unsigned>(), ElementsAre(most));
  EXPECT_THAT(error_of([&] {
                meet.launch({.grid = most + 1, .block = 256, .cooperative = true}, arrived);
              }),
              HasSubstr("at most " + std::to_string(most) + " at once"));
}

TEST_P(OwnKernel, RunsInClustersWhereTheTargetHasThem) {
  const Tensor ranks = runtime().empty({DType::int32, {6}});
  const Launch in_threes{.grid = 6, .cluster = 3};
  if (Target::of_device(runtime().device().target).cluster_blocks == 1) {
    EXPECT_THAT(
        error_of([&] { runtime().compile(kernels()).function("count").launch(in_threes, ranks); }),
        HasSubstr("has no clusters"));
    return;
  }
  runtime()
      .compile({R"(
__global__ void k(int* ranks) { asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(ranks[blockIdx.x])); })",
                {"k"}})
      .function("k")
      .launch(in_threes, ranks);
  EXPECT_THAT(ranks.to_vector<int>(), ElementsAre(0, 1, 2, 0, 1, 2));
}

TEST_P(OwnKernel, AMissingKernelIsNamed) {
  try {
    runtime().compile({.source = "__global__ void k() {}", .kernels = {"absent"}});
    FAIL();
  } catch (const CompileError& error) {
    const std::string& log = error.log();
    EXPECT_THAT(log.substr(0, log.find('\n')),
                testing::AllOf(HasSubstr("kernel names"), HasSubstr("absent")));
  }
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
