// The headers themselves: their names, the standard library, and what may stand beside them.

#include "runtime/backends/dialect.h"
#include "tests/dialect/probe.h"

namespace kiln::test {
namespace {

std::string every_include() {
  std::string text;
  for (const DialectHeader& header : dialect_headers())
    text += fmt::format("#include <{}>\n", header.name);
  return text;
}

/// It uses no name that hostile_macros() defines.
const std::string library_kernel = R"(
  static_assert(sizeof(std::int64_t) == 8 && INT64_MIN < 0 && UINT32_MAX + 1 == 0, "");
  static_assert(std::is_same_v<std::make_unsigned_t<int64_t>, uint64_t>, "");
  static_assert(std::is_same_v<std::decay_t<const int (&)[2]>, const int*>, "");
  static_assert(std::is_same_v<std::common_type_t<char, float, int>, float>, "");
  static_assert(std::is_same_v<std::conditional_t<std::is_signed_v<float>, int, void>, int>, "");
  static_assert(std::is_unsigned_v<uint8_t> && !std::is_integral_v<float*>, "");
  static_assert(std::is_convertible_v<int, double> && !std::is_convertible_v<int*, int>, "");
  static_assert(std::is_same_v<std::make_index_sequence<3>, std::index_sequence<0, 1, 2>>, "");
  static_assert(std::numeric_limits<int>::min() == INT_MIN, "");
  static_assert(std::numeric_limits<uint64_t>::max() == ULLONG_MAX, "");
  static_assert(std::numeric_limits<float>::lowest() == -0x1.fffffep127F, "");
  static_assert(FLT_EPSILON == 0x1p-23F && FLT_MIN == 0x1p-126F && DBL_EPSILON == 0x1p-52, "");
  static_assert(std::numeric_limits<double>::infinity() > DBL_MAX, "");
  static_assert(offsetof(float4, z) == 8, "");
  static_assert(sizeof(std::sqrt(2)) == 8 && sizeof(sqrt(2.0F)) == 4, "");

  namespace cg = cooperative_groups;
  __global__ void library(double* results_) {
    std::array<int, 3> three_ = {5, 1, 9};
    std::swap(three_[0], three_.back());
    const auto both_ = std::make_pair(std::move(three_[0]), 0.5);
    const cuComplex z_ =
        cuCdivf(cuCmulf(make_cuComplex(3, 4), make_cuComplex(0, 2)), make_cuComplex(2, 0));
    const auto tile_ = cg::tiled_partition<2>(cg::this_thread_block());
    int cleared_ = 7;
    std::memset(&cleared_, 0, sizeof cleared_);
    assert(cleared_ == 0);
    const double all_[] = {
        both_.first + both_.second,
        1.0 * std::max({three_[1], 4, 2}) + std::clamp(20, 0, 10),
        std::pow(2.0F, 3.0) + std::abs(-1),
        1.0 * std::isnan(NAN) + isinf(-INFINITY) + std::isinf(CUDART_INF_F),
        std::cos(M_PI),
        cuCabsf(z_) + cuCrealf(z_),
        __half2float(hsqrt(__float2half(4) * half(4))) +
            float(hip_bfloat16(1.0F) + hip_bfloat16(2.0F)),
        1.0 * cg::reduce(tile_, threadIdx.x + blockDim.x, cg::plus<unsigned>()),
        1.0 * *new (&cleared_) int(6)};
    if (threadIdx.x == 0) std::memcpy(results_, all_, sizeof all_);
  })";

/// What kernels commonly define, and what the headers would have called things.
std::string hostile_macros() {
  std::string text;
  for (const std::string& name : split(
           "A B C D F H K M N R S T U V W X Y Z a b c d e f g h i j k m n p q r s t u v BLOCK_SIZE "
           "TILE WARP_SIZE Type Real Mask Word Format Size Block Layout address aligned arguments "
           "bits "
           "block block_size count f32 from grid grid_size group host i64 index lane "
           "line "
           "mask name native offset out rank result section sum tile to u16 u32 u64 "
           "used "
           "warp wave_size width word",
           " "))
    text += fmt::format("#define {} @\n", name);
  return text;
}

Source library_source(const std::string& before, const std::string& after = "") {
  return {.source = before + every_include() + after + library_kernel, .kernels = {"library"}};
}

using DialectHeaders = OnDevice;
KILN_ON_EVERY_DEVICE(DialectHeaders);

TEST_P(DialectHeaders, WorkAfterTheUsersMacros) {
  const Tensor results = runtime().empty({DType::float64, {9}});
  runtime()
      .compile(library_source(hostile_macros()))
      .function("library")
      .launch({.block = 2}, results);
  EXPECT_THAT(results.to_vector<double>(),
              testing::Pointwise(testing::DoubleNear(1e-6),
                                 {9.5, 14.0, 9.0, 3.0, -1.0, 1.0, 7.0, 5.0, 6.0}));
}

TEST(DialectHeadersOnTheHost, OnlyTypeTraitsHasANameLikeValue) {
  std::string text = every_include();
  const std::string traits = "#include <type_traits>\n";
  text.erase(text.find(traits), traits.size());
  const Source source = {.source = text + "__global__ void k() {}",
                         .kernels = {"k"},
                         .options = {"-Dvalue=@", "-Dmin(a,b)=@", "-Dmax(a,b)=@"}};
  EXPECT_EQ(error_of([&] { Runtime(options_for("host")).compile(source); }), "no error");
}

TEST(DialectHeadersOnTheHost, AUsersOwnShimWins) {
  const Runtime runtime(options_for("host"));
  const Tensor out = runtime.empty({DType::float32, {}});
  runtime
      .compile({.source = R"(
        inline int __popc(unsigned) { return 1; }
        inline float exp10f(float) { return 20; }
        template <class T> T __shfl_down_sync(unsigned, T, int) { return 300; }
        #define __ldg(address) 4000
        __global__ void k(float* out) {
          *out = __popc(7) + exp10f(1) + __shfl_down_sync(~0U, 0, 1) + __ldg(out);
        })",
                .kernels = {"k"}})
      .function("k")
      .launch({}, out);
  EXPECT_THAT(out.to_vector<float>(), ElementsAre(4321));
}

TEST(DialectBuiltins, ASourceGetsThePartsThatItMayNeed) {
  const std::string core = "#include <kiln/dialect/builtins/core.h>\n";
  const std::string all = "#include <kiln/dialect/builtins.h>\n";
  EXPECT_EQ(builtins_for({.source = "__global__ void k() { __syncthreads(); sqrtf(2); }"}), core);
  EXPECT_EQ(builtins_for({.source = "__syncwarp();"}),
            core + "#include <kiln/dialect/builtins/warp.h>\n");
  EXPECT_THAT(builtins_for({.options = {"-DT=float3"}}), HasSubstr("vectors.h"));
  EXPECT_THAT(builtins_for({.kernels = {"k<char4>"}}), HasSubstr("vectors.h"));
  EXPECT_THAT(builtins_for({.headers = {{"own.h", "sqrt(x)"}}}), HasSubstr("math.h"));
  EXPECT_EQ(builtins_for({.source = "#define MAKE(T) make_##T"}), all);
  EXPECT_EQ(builtins_for({.source = "#include \"cmath\""}), all);
}

using DialectHeadersFor = ForTarget;
KILN_FOR_TARGETS(DialectHeadersFor, "host", "sm_75", "sm_90", "gfx942", "gfx1100");

TEST_P(DialectHeadersFor, CompileAfterTheUsersMacros) {
  EXPECT_EQ(errors_in(library_source(hostile_macros())), "");
}

TEST_P(DialectHeadersFor, AcceptCudasHabits) {
  EXPECT_EQ(errors_in({.source = R"(
    extern "C" {
    #include <cuda_runtime.h>
    #include <cuda_fp16.h>
    __device__ void operator+=(float3& a, float3 b) { a.x += b.x; }
    __global__ void k(float3* points, half2* pairs, size_t n) {
      float4 zeros = {0};
      const int2 place = {threadIdx.x, __ffs(n)};
      sincos(zeros.x, &zeros.y, &zeros.z);
      points[min(threadIdx.x, 3)] += make_float3(zeros.y, place.x, __dp4a(char4(), char4(), 1));
      *pairs = __float22half2_rn(make_float2(__shfl_down_sync(~0U, zeros.z, 1), 0));
    }
    })",
                       .kernels = {"k"}}),
            "");
}

using DialectBesideNvidias = ForTarget;
KILN_FOR_TARGETS(DialectBesideNvidias, "sm_90");

TEST_P(DialectBesideNvidias, CompileInEitherOrder) {
  const std::string small = "#include <cuda/std/cstdint>\n__global__ void k() {}";
  if (!errors_in({.source = small, .kernels = {"k"}}).empty())
    GTEST_SKIP() << "NVIDIA's headers are not installed";
  const std::string nvidias =
      "#include <cub/block/block_reduce.cuh>\n#include <cuda/std/cmath>\n#include <mma.h>\n";
  EXPECT_EQ(errors_in(library_source(nvidias)), "");
  EXPECT_EQ(errors_in(library_source("", nvidias)), "");
}

}  // namespace
}  // namespace kiln::test
