// Shared memory, atomics, vectors and traps.

#include "tests/dialect/probe.h"

namespace kiln::test {
namespace {

using DialectMemory = OnDevice;
KILN_ON_EVERY_DEVICE(DialectMemory);

const Source memory_kernels = {.source = R"(
  #include <hip/hip_runtime.h>
  #include <kiln/platform.h>

  extern __shared__ int at_file_scope[];
  namespace inner { extern __shared__ __align__(16) unsigned char bytes[]; }
  namespace {
  __device__ int read_unnamed(int i) {
    extern __shared__ int unnamed[];
    return unnamed[i];
  }
  }
  #define DECLARE(name) extern volatile __shared__ int name[]

  template <class T>
  struct Shared {
    __device__ operator T*() const {
      extern __shared__ int words[];
      return reinterpret_cast<T*>(words);
    }
  };

  template <class T>
  __global__ void views(T* out) {
    extern __shared__ T own[];
    static __shared__ T apart[64];
    DECLARE(in_macro);
    HIP_DYNAMIC_SHARED(int, hips)
    own[threadIdx.x] = 100 * blockIdx.x + threadIdx.x;
    apart[threadIdx.x] = -1;
    __syncthreads();
    if (threadIdx.x != 9) return;
    const int seen[] = {at_file_scope[1], reinterpret_cast<int*>(inner::bytes)[2], read_unnamed(3),
                        in_macro[4], static_cast<int*>(Shared<int>())[5], hips[6],
                        kiln::dynamic_shared<int>()[7], apart[0]};
    memcpy(out + 8 * blockIdx.x, seen, sizeof seen);
  }

  __global__ void punned(float* values) {
    __shared__ char odd[3];
    __shared__ float staged[8];
    odd[0] = 0;
    staged[5] = 0;
    reinterpret_cast<int4*>(staged)[1] = __ldg(reinterpret_cast<const int4*>(values));
    __stcs(values, staged[5] + __ldcs(values + 2) + __ldcg(values + 3) + odd[0]);
  }

  __global__ void count(unsigned* counts, unsigned short* narrow) {
    __shared__ int in_block;
    if (threadIdx.x == 0) in_block = 0;
    __syncthreads();
    atomicInc(counts, 6);
    atomicDec(counts + 1, 6);
    atomicMax_system(counts + 2, blockIdx.x * threadIdx.x);
    atomicAdd_block(&in_block, 2);
    atomicCAS(narrow, static_cast<unsigned short>(5), static_cast<unsigned short>(8));
    __threadfence_block();
    __syncthreads();
    if (threadIdx.x == 0) atomicAdd(counts + 3, in_block);
  }

  __constant__ int weight = 3;
  __device__ __noinline__ float3 spread(uchar4 u) { return make_float3(u.x, u.y, u.w); }
  __global__ void __launch_bounds__(32) shapes(const __grid_constant__ short2 pair, float* out) {
    static_assert(sizeof(float3) == 12 && alignof(uchar4) == 4 && alignof(longlong2) == 16, "");
    const dim3 size = blockDim;
    const uint gridDim = size.y;
    __builtin_assume(gridDim > 0);
    const long long start = clock64();
    __nanosleep(10);
    const float3 wide = spread(make_uchar4(1, 2, 3, pair.y));
    *out = wide.z * weight + gridDim + (clock64() >= start);
  })",
                               .kernels = {"views<int>", "punned", "count", "shapes"}};

TEST_P(DialectMemory, EveryExternSharedArrayIsTheSameMemory) {
  const Tensor out = runtime().empty({DType::int32, {16}});
  runtime()
      .compile(memory_kernels)
      .function("views<int>")
      .launch({.grid = 2, .block = 64, .shared_bytes = 256}, out);
  EXPECT_THAT(out.to_vector<int>(),
              ElementsAre(1, 2, 3, 4, 5, 6, 7, -1, 101, 102, 103, 104, 105, 106, 107, -1));
}

TEST_P(DialectMemory, MayBeReadAsAnotherType) {
  const Tensor values = runtime().tensor<float>({1, 2, 4, 8}, {4});
  runtime().compile(memory_kernels).function("punned").launch({}, values);
  EXPECT_THAT(values.to_vector<float>(), ElementsAre(14, 2, 4, 8));
}

TEST_P(DialectMemory, AtomicsWrapAndHaveScopes) {
  const Tensor counts = runtime().tensor(std::vector<unsigned>(4), {4});
  const Tensor narrow = runtime().tensor<std::uint16_t>({5, 5}, {2});
  runtime()
      .compile(memory_kernels)
      .function("count")
      .launch({.grid = 3, .block = 50}, counts, narrow);
  EXPECT_THAT(counts.to_vector<unsigned>(), ElementsAre(150 % 7, 7 - 150 % 7, 98, 300));
  EXPECT_THAT(narrow.to_vector<std::uint16_t>(), ElementsAre(8, 5));
}

TEST_P(DialectMemory, VectorsAndQualifiers) {
  struct alignas(4) Pair {
    short x, y;
  };
  const Tensor out = runtime().empty({DType::float32, {}});
  runtime().compile(memory_kernels).function("shapes").launch({.block = {1, 2}}, Pair{0, 7}, out);
  EXPECT_THAT(out.to_vector<float>(), ElementsAre(24));
}

TEST(DialectOnTheHost, ClangLinksExternSharedArraysToo) {
  if (!find_program("clang++")) GTEST_SKIP() << "there is no clang++";
  const Setting compiler("KILN_HOST_COMPILER", "clang++");
  const Setting flags("KILN_HOST_FLAGS", "-fno-sanitize=all");
  const Runtime runtime(options_for("host"));
  const Tensor out = runtime.empty({DType::int32, {8}});
  runtime.compile(memory_kernels)
      .function("views<int>")
      .launch({.block = 64, .shared_bytes = 256}, out);
  EXPECT_THAT(out.to_vector<int>(), ElementsAre(1, 2, 3, 4, 5, 6, 7, -1));
}

TEST(DialectOnTheHost, AFailedAssertionIsAnError) {
  const Runtime runtime(options_for("host"));
  const auto outcome = [&](int limit, const std::vector<std::string>& options = {}) {
    const Source source = {
        .source = "__global__ void k(int limit) {\n__syncthreads(); assert(threadIdx.x < limit); }",
        .kernels = {"k"},
        .options = options};
    return error_of([&] { runtime.compile(source).function("k").launch({.block = 8}, limit); });
  };
  EXPECT_THAT(outcome(5), testing::AllOf(HasSubstr("device: thread (5, 0, 0)"),
                                         HasSubstr(":2: assertion failed: threadIdx.x < limit")));
  EXPECT_EQ(outcome(8), "no error");
  EXPECT_EQ(outcome(5, {"-DNDEBUG"}), "no error");
}

using DialectMemoryFor = ForTarget;
KILN_FOR_TARGETS(DialectMemoryFor, "sm_75", "gfx90a", "gfx942", "gfx1201");

TEST_P(DialectMemoryFor, Compile) { EXPECT_EQ(errors_in(memory_kernels), ""); }

}  // namespace
}  // namespace kiln::test
