// What each compiler leaves in a binary about a user's kernels and variables. No device is needed.

#include "runtime/backends/signature.h"

#include <bit>
#include <cmath>

#include "runtime/backends/variables.h"
#include "runtime/core/options.h"
#include "runtime/core/text.h"
#include "runtime/jit/binary_store.h"
#include "tests/support/with_compiler.h"

namespace kiln::test {
namespace {

class Reflection : public WithCompiler {
 protected:
  static Binary compile(const Source& source) {
    const Options options = resolve(options_for("host"));
    const Log log(options);
    return BinaryStore(options, log).obtain(source, target()).binary;
  }

  static std::string types_of(const Binary& binary, std::size_t kernel) {
    std::vector<std::string> names;
    for (const ParameterType& type : parameter_types(binary, kernel)) {
      names.push_back(type.is_pointer ? "pointer"
                      : type.dtype    ? std::string(name_of(*type.dtype))
                                      : fmt::format("{}B", type.size));
    }
    return join(names, " ");
  }
};
INSTANTIATE_TEST_SUITE_P(, Reflection, testing::Values("host", "sm_90", "gfx942"),
                         [](const auto& each) { return each.param; });

TEST_P(Reflection, TellsEveryKindOfParameter) {
  const Binary binary = compile({.source = R"(
#include <kiln/platform.h>
enum class Small : unsigned char { one };
struct Pair { int a, b; };
extern "C" __global__ void integers(bool, signed char, short, const int, long long, Small,
                                    unsigned short, unsigned, unsigned long) {}
template <class T>
__global__ void others(T, double, kiln::f16, kiln::bf16, const T* __restrict__, Pair) {}
__global__ void none() {})",
                                 .kernels = {"integers", "others<float>", "none"}});
  EXPECT_EQ(types_of(binary, 0), "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64");
  EXPECT_EQ(types_of(binary, 1), "float32 float64 float16 bfloat16 pointer 8B");
  EXPECT_EQ(types_of(binary, 2), "");
}

TEST_P(Reflection, TellsTheVendorsHalves) {
  const Binary binary = compile({.source = R"(
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cooperative_groups.h>
#include <cstdint>
__global__ void k(half, __nv_bfloat16, __half2, std::uint64_t) {})",
                                 .kernels = {"k"}});
  EXPECT_EQ(types_of(binary, 0), "float16 bfloat16 4B uint64");
  for (const VariableSymbol& variable : variables_of(binary.code, target().backend))
    ADD_FAILURE() << "a header's own variable is listed: " << variable.name;
}

TEST_P(Reflection, LeavesTheHalvesNamesToTemplateArguments) {
  const Binary binary =
      compile({.source = "#include <cuda_bf16.h>\ntemplate <class T> __global__ void k(T) {}",
               .kernels = {"k<__half>", "k<__nv_bfloat16>"}});
  EXPECT_EQ(types_of(binary, 0), "float16");
  EXPECT_EQ(types_of(binary, 1), "bfloat16");
}

TEST_P(Reflection, SurvivesTheSourcesMacros) {
  const Binary binary =
      compile({.source = "#define f16 short\n#define value 1\n#define double float\n"
                         "__global__ void k(double, f16) {} // No newline.",
               .kernels = {"k"}});
  EXPECT_EQ(types_of(binary, 0), "float32 int16");
}

TEST_P(Reflection, ListsOnlyTheSourcesOwnVariables) {
  const Binary binary = compile({.source = R"(
__constant__ float f[5];
namespace stats { __device__ int calls = 3; }
__global__ void k(float* out) {
  __shared__ float staged[32];
  staged[threadIdx.x] = sinf(f[stats::calls++]);
  __syncthreads();
  *out = staged[1];
})",
                                 .kernels = {"k"}});
  std::vector<std::string> found;
  for (const VariableSymbol& variable : variables_of(binary.code, target().backend))
    found.push_back(fmt::format("{} {}", variable.name, variable.bytes));
  EXPECT_THAT(found, testing::UnorderedElementsAre("f 20", "stats::calls 4"));
}

TEST_P(Reflection, TheAssemblyShowsAKernelsInstructions) {
  const std::string text = assembly(
      {.source = "extern \"C\" __global__ void root(float* x) { while (*x > 2) *x = sqrtf(*x); }",
       .kernels = {"root"}},
      GetParam());
  const std::map<Backend, std::string> wanted = {
      {Backend::cuda, "entry root.*sqrt.rn.f32.*ret;"},
      {Backend::hip, "root:.*v_sqrt_f32.*// To .*s_endpgm"},
      {Backend::host, "kiln_entry_0:.*sqrt"}};
  EXPECT_THAT(text, testing::ContainsRegex(wanted.at(target().backend)));
  EXPECT_THAT(text, testing::Not(HasSubstr("<unknown>")));
  EXPECT_EQ(text.find('\0'), std::string::npos);
}

ParameterType number_of(DType dtype) { return {.size = size_of(dtype), .dtype = dtype}; }

TEST(NumberAsArgument, IsConvertedIfItFits) {
  EXPECT_EQ(encode_argument(-2, number_of(DType::int16)), 0xfffeU);
  EXPECT_EQ(encode_argument(3.0, number_of(DType::uint8)), 3U);
  EXPECT_EQ(encode_argument(1, number_of(DType::boolean)), 1U);
  EXPECT_EQ(encode_argument(2, number_of(DType::float32)), std::bit_cast<std::uint32_t>(2.0F));
  EXPECT_EQ(encode_argument(-HUGE_VAL, number_of(DType::float16)), 0xfc00U);
}

TEST(NumberAsArgument, IsOtherwiseRefused) {
  const auto refusal = [](Scalar number, const ParameterType& type) {
    return error_of([&] { encode_argument(number, type); });
  };
  EXPECT_THAT(refusal(-1, number_of(DType::uint32)), HasSubstr("from 0 to 4294967295"));
  EXPECT_THAT(refusal(2.5, number_of(DType::int32)), HasSubstr("whole numbers"));
  EXPECT_THAT(refusal(2, number_of(DType::boolean)), HasSubstr("does not fit bool"));
  EXPECT_THAT(refusal(1e5, number_of(DType::float16)), HasSubstr("would become infinite"));
  EXPECT_THAT(refusal(0, {.size = 8, .is_pointer = true}), HasSubstr("takes a pointer"));
  EXPECT_THAT(refusal(0, {.size = 4}), HasSubstr("4 bytes of a struct"));
}

}  // namespace
}  // namespace kiln::test
