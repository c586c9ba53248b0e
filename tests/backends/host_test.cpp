#include "tests/support/support.h"

namespace kiln::test {
namespace {

std::string outcome_of(const std::string& body) {
  const Runtime runtime(options_for("host"));
  const Module module =
      runtime.compile({.source = "#include <kiln/platform.h>\n__global__ void k() {" + body + "}",
                       .kernels = {"k"},
                       .options = {"-DKILN_STRICT_BARRIERS"}});
  return error_of([&] { module.function("k").launch({.block = 64}); });
}

TEST(HostBackend, ADivergentBarrierIsAnError) {
  EXPECT_THAT(outcome_of("if (threadIdx.x < 5) __syncthreads();"),
              HasSubstr("some threads returned"));
  EXPECT_THAT(outcome_of("if (threadIdx.x < 32) __syncthreads();\nelse __syncthreads();"),
              HasSubstr("different barriers"));
  EXPECT_THAT(outcome_of("if (threadIdx.x < 5) kiln::shuffle(1, 0); __syncthreads();"),
              HasSubstr("part of a wave"));
}

TEST(HostBackend, ModulesKeepTheirSharedArraysApart) {
  const Runtime runtime(options_for("host"));
  const std::string source = R"(
    template <class T> __global__ void k(T* last) {
      __shared__ T values[SIZE];
      for (int i = 0; i < SIZE; ++i) values[i] = i;
      __syncthreads();
      *last = values[SIZE - 1];
    })";
  for (const int size : {4, 8000}) {
    const Tensor last = runtime.empty({DType::int32, {}});
    runtime
        .compile({.source = source,
                  .kernels = {"k<int>"},
                  .options = {"-DSIZE=" + std::to_string(size)}})
        .function("k<int>")
        .launch({}, last);
    EXPECT_THAT(last.to_vector<int>(), ElementsAre(size - 1));
  }
}

TEST(HostBackend, AMissingCompilerSaysHowToGetOne) {
  const Setting compiler("KILN_HOST_COMPILER", "no-such-compiler");
  EXPECT_THAT(error_of([] { outcome_of(""); }),
              HasSubstr("a C++ compiler (no-such-compiler) was not found"));
}

}  // namespace
}  // namespace kiln::test
