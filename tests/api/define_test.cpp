#include <thread>

#include "tests/support/support.h"

namespace kiln::test {
namespace {

using OwnOperator = OnDevice;
KILN_ON_EVERY_DEVICE(OwnOperator);

constexpr std::string_view shift_definition = R"({
  "name": "test.shift", "file": "shift.cu", "kernel": "shift<{T}>",
  "inputs": [{"name": "x", "dtype": "T", "shape": ["n"]}],
  "outputs": [{"name": "y", "dtype": "T", "shape": ["n"]}],
  "grid": 1, "block": "n", "arguments": ["y", "x"]})";

/// SHIFT is three includes deep.
void write_shift(const Folder& folder, int shift) {
  write_file(folder.path() / "shift.cu", R"(#include "a.h"
      template <class T> __global__ void shift(T* y, const T* x) { y[threadIdx.x] = x[threadIdx.x] + SHIFT; })");
  write_file(folder.path() / "a.h", "#include \"b.h\"");
  write_file(folder.path() / "b.h", "#include \"c.h\"");
  write_file(folder.path() / "c.h", "#define SHIFT " + std::to_string(shift));
}

void define_shift(int shift) {
  const Folder folder;
  write_shift(folder, shift);
  EXPECT_THAT(define(shift_definition, folder.path()), ElementsAre("test.shift"));
}

TEST_P(OwnOperator, AModuleFromAFileSeesEachEdit) {
  const Folder folder;
  const Tensor x = runtime().tensor<int>({10}, {1});
  const Tensor y = runtime().empty(x.spec());
  for (const int shift : {1, 2, 1}) {
    write_shift(folder, shift);
    runtime()
        .compile({.kernels = {"shift<int>"}, .file = folder.path() / "shift.cu"})
        .function("shift<int>")
        .launch({}, y, x);
    EXPECT_THAT(y.to_vector<int>(), ElementsAre(10 + shift));
  }
}

TEST_P(OwnOperator, ANameTakesItsNewMeaningAndPlansKeepTheirs) {
  const Tensor x = runtime().tensor<int>({10, 20}, {2});
  define_shift(1);
  EXPECT_THAT(runtime().call("test.shift", {x}).to_vector<int>(), ElementsAre(11, 21));
  const Graph graph;
  const Node shifted =
      graph.call("test.shift", {graph.input(TensorSpec{DType::int32, {graph.length("n", 1, 9)}})});
  const Plan plan = runtime().prepare(graph, {graph.call("negative", {shifted})});

  define_shift(2);
  const Tensor y = runtime().call("test.shift", {x});
  EXPECT_THAT(y.to_vector<int>(), ElementsAre(12, 22));
  plan.launch({x}, {y});
  EXPECT_THAT(y.to_vector<int>(), ElementsAre(-11, -21));
  EXPECT_THAT(error_of([&] { graph.call("test.shift", {shifted}); }), HasSubstr("defined anew"));
}

TEST_P(OwnOperator, EachRequestGetsItsOwnDefinition) {
  const auto serve = [&](int shift) {
    const Folder folder;
    write_shift(folder, shift);
    const std::string request =
        R"({"op": "test.shift", "inputs": [{"dtype": "i32", "data": [10]}], "define": )" +
        std::string(shift_definition) + "}";
    for (int i = 0; i < 50; ++i) {
      EXPECT_THAT(run_request(runtime(), request, folder.path()).json,
                  HasSubstr("[" + std::to_string(10 + shift) + "]"));
    }
  };
  const std::jthread other(serve, 1);
  serve(2);
}

/// NVIDIA's libraries, where they are installed.
TEST_P(OwnOperator, UsesCubLibcuAndWmma) {
  if (!GetParam().starts_with("cuda")) GTEST_SKIP() << "these libraries are NVIDIA's";
  const Module module = runtime().compile({.source = R"(
      #include <stdint.h>
      #include <cuda_fp16.h>
      #include <mma.h>
      #include <cub/cub.cuh>
      #include <cuda/atomic>
      __global__ void k(float* out) {
        using namespace nvcuda::wmma;
        __shared__ __align__(32) half a[256];
        __shared__ __align__(32) float c[256];
        for (int32_t i = threadIdx.x; i < 256; i += 32) a[i] = __int2half_rn(i % 16);
        __syncthreads();
        fragment<matrix_a, 16, 16, 16, half, row_major> left;
        fragment<matrix_b, 16, 16, 16, half, row_major> right;
        fragment<accumulator, 16, 16, 16, float> sums;
        fill_fragment(sums, 0);
        load_matrix_sync(left, a, 16);
        load_matrix_sync(right, a, 16);
        mma_sync(sums, left, right, sums);
        store_matrix_sync(c, sums, 16, mem_row_major);
        __syncthreads();
        using Reduce = cub::BlockReduce<float, 32>;
        __shared__ Reduce::TempStorage storage;
        const float total = Reduce(storage).Sum(c[threadIdx.x]);
        if (threadIdx.x == 0) cuda::atomic_ref<float, cuda::thread_scope_device>(*out) += total;
      })",
                                           .kernels = {"k"}});
  const Tensor out = runtime().tensor<float>({0}, {1});
  module.function("k").launch({.grid = 3, .block = 32}, out);
  // Each row of the product is 120 times the column's index.
  EXPECT_THAT(out.to_vector<float>(), ElementsAre(3 * 2 * 120 * 120));
}

}  // namespace
}  // namespace kiln::test
