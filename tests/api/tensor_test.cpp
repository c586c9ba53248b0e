#include <dlpack/dlpack.h>

#include "tests/support/support.h"

namespace kiln::test {
namespace {

using Tensors = OnDevice;
KILN_ON_EVERY_DEVICE(Tensors);

TEST_P(Tensors, ViewsReadAndWriteThroughTheirStrides) {
  const Tensor x = runtime().tensor<int>({0, 1, 2, 3, 4, 5}, {2, 3});
  EXPECT_THAT(x.view({3, 2}, {1, 3}).to_vector<int>(), ElementsAre(0, 3, 1, 4, 2, 5));
  const std::array values = {7, 8};
  x.view({2}, {-3}, 4).write(std::as_bytes(std::span(values)));
  EXPECT_THAT(x.to_vector<int>(), ElementsAre(0, 8, 2, 3, 7, 5));
}

TEST_P(Tensors, MisuseIsRefused) {
  const Tensor x = runtime().tensor<int>({0, 1, 2}, {3});
  EXPECT_THAT(error_of([&] { x.view({3}, {}, 1); }), HasSubstr("reaches outside"));
  EXPECT_THAT(error_of([&] { x.view({2}, {-1}); }), HasSubstr("reaches outside"));
  EXPECT_THAT(error_of([&] { x.to_vector<float>(); }), HasSubstr("holds int32, not float32"));
  EXPECT_THAT(error_of([&] { runtime().tensor<int>({1}, {2}); }),
              HasSubstr("8 bytes of elements, not 4"));
  EXPECT_THAT(error_of([&] { runtime().wrap(static_cast<char*>(x.data()) + 1, x.spec()); }),
              HasSubstr("not aligned"));
}

TEST_P(Tensors, DLPackSharesMemoryAndKeepsItAlive) {
  DLManagedTensor* exported =
      runtime().tensor<double>({1, 2, 3, 4}, {4}).view({2}, {2}, 1).to_dlpack();
  EXPECT_EQ(exported->dl_tensor.dtype.code, kDLFloat);
  EXPECT_EQ(exported->dl_tensor.dtype.bits, 64);
  void* address = exported->dl_tensor.data;
  const Tensor imported = runtime().from_dlpack(exported);
  EXPECT_EQ(imported.data(), address);
  EXPECT_THAT(imported.to_vector<double>(), ElementsAre(2, 4));
}

TEST_P(Tensors, DLPackTakesANegativeStrideAsCuPyWritesIt) {
  DLManagedTensor* exported = runtime().tensor<int>({1, 2, 3}, {3}).view({3}, {-1}, 2).to_dlpack();
  exported->dl_tensor.strides[0] = static_cast<std::uint64_t>(-4) / 4;
  EXPECT_THAT(runtime().from_dlpack(exported).to_vector<int>(), ElementsAre(3, 2, 1));
}

TEST(DLPack, PinnedAndManagedMemoryAreTheHostsToo) {
  const Runtime runtime(options_for("host"));
  for (const DLDeviceType type : {kDLCUDAHost, kDLROCMHost, kDLCUDAManaged}) {
    DLManagedTensor* exported = runtime.tensor<int>({1, 2}, {2}).to_dlpack();
    exported->dl_tensor.device.device_type = type;
    EXPECT_THAT(runtime.from_dlpack(exported).to_vector<int>(), ElementsAre(1, 2));
  }
}

TEST_P(Tensors, AnOutputMayInterleaveWithAnInput) {
  const Tensor x = runtime().tensor<int>({1, 0, 2, 0, 3, 0}, {6});
  runtime().call_into("cumsum", {x.view({3}, {2})}, {x.view({3}, {2}, 1)}, {{"axis", 0}});
  EXPECT_THAT(x.to_vector<int>(), ElementsAre(1, 1, 2, 3, 3, 6));
  EXPECT_THAT(
      error_of([&] { runtime().call_into("negative", {x.view({2}, {2})}, {x.view({2}, {2}, 2)}); }),
      HasSubstr("overlaps input 0"));
}

}  // namespace
}  // namespace kiln::test
