// A test's own use of NVIDIA's driver: of a stand-in, or of the real one.
#pragma once

#include <dlfcn.h>

#include "runtime/backends/compiler.h"
#include "runtime/core/text.h"
#include "tests/backends/fake_cuda.h"
#include "tests/support/support.h"

namespace kiln::test {

constexpr std::int64_t mebibyte = 1 << 20;

class Cuda : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (environment("KILN_TEST_COMPILERS").find("cuda") == std::string::npos &&
        error_of([] { find_compiler(Backend::cuda); }) != "no error")
      GTEST_SKIP() << "it needs NVRTC";
    if (is_real()) {
      if (std::ranges::count(devices(), "cuda") == 0 ||
          error_of([] { Runtime(options_for("cuda")); }).starts_with("unavailable"))
        GTEST_SKIP() << "there is no cuda device";
    } else {
      stand_in_.emplace("KILN_CUDA_LIBRARY", KILN_FAKE_CUDA);
    }
    library_ = ::dlopen(is_real() ? "libcuda.so.1" : KILN_FAKE_CUDA, RTLD_NOW);
    if (!is_real()) record() = {.has_pools = GetParam() != "no_pools"};
    void* context = nullptr;
    cu("cuDevicePrimaryCtxRetain", &context, 0);
    cu("cuCtxSetCurrent", context);
  }

  void TearDown() override {
    if (library_ == nullptr) return;
    cu("cuDevicePrimaryCtxRelease_v2", 0);
    if (is_real()) return;
    EXPECT_THAT(record().mistakes, testing::IsEmpty());
    EXPECT_EQ(record().alive, 0);
  }

  static bool is_real() { return GetParam() == "real"; }

  template <class... Arguments>
  void cu(const char* name, Arguments... arguments) const {
    EXPECT_EQ(reinterpret_cast<int (*)(Arguments...)>(::dlsym(library_, name))(arguments...), 0)
        << name;
  }

  /// The driver's own handles, which it releases at their end.
  using Owned = std::shared_ptr<void>;

  Owned new_stream(bool blocking = false) const {
    void* stream = nullptr;
    cu("cuStreamCreate", &stream, blocking ? 0U : 1U);
    return {stream, [this](void* each) { cu("cuStreamDestroy_v2", each); }};
  }

  /// In the default mode, where any thread's careless call ends the capture.
  Owned capture(void* stream, const std::function<void()>& work) const {
    void* graph = nullptr;
    cu("cuStreamBeginCapture_v2", stream, 0);
    EXPECT_EQ(error_of(work), "no error");
    cu("cuStreamEndCapture", stream, &graph);
    return {graph, [this](void* each) { cu("cuGraphDestroy", each); }};
  }

  std::int64_t free_mebibytes() const {
    std::size_t free = 0;
    std::size_t total = 0;
    cu("cuCtxSynchronize");
    cu("cuMemGetInfo_v2", &free, &total);
    return static_cast<std::int64_t>(free) / mebibyte;
  }

  void* current_context() const {
    void* context = nullptr;
    cu("cuCtxGetCurrent", &context);
    return context;
  }

  FakeCudaRecord& record() const {
    return *reinterpret_cast<decltype(fake_cuda_record)*>(::dlsym(library_, "fake_cuda_record"))();
  }

 private:
  std::optional<Setting> stand_in_;
  void* library_ = nullptr;
};

}  // namespace kiln::test
