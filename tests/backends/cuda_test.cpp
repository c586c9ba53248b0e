// Kiln beside a program that uses NVIDIA's driver itself: on a stand-in, and on the real one.

#include <set>
#include <thread>

#include "runtime/backends/native.h"
#include "tests/backends/cuda_fixture.h"

namespace kiln::test {
namespace {

TensorSpec bytes(std::int64_t count) { return {DType::uint8, {count}}; }

void in_a_new_thread(const std::function<void()>& work) { std::jthread{work}; }

INSTANTIATE_TEST_SUITE_P(, Cuda, testing::Values("stand_in", "no_pools", "real"),
                         [](const auto& each) { return each.param; });

TEST_P(Cuda, IsChosenAndComputes) {
  const Runtime runtime(options_for("auto"));
  EXPECT_EQ(runtime.device().id, "cuda:0");
  const Tensor ones = runtime.call("full", {}, {{"shape", {1 << 20}}, {"value", 1.0}});
  const std::vector total = runtime.call("sum", {ones}).to_vector<float>();
  if (is_real()) {
    EXPECT_THAT(total, ElementsAre(1 << 20));
  }
}

TEST_P(Cuda, AFreedBlockServesItsOwnStreamAgain) {
  const Runtime runtime(options_for("cuda"));
  const Stream stream = runtime.create_stream();
  void* first = runtime.empty(bytes(1000), stream).data();
  EXPECT_EQ(runtime.empty(bytes(1000), stream).data(), first);
}

TEST_P(Cuda, AFreedBlockDoesNotPassBetweenPerThreadStreams) {
  const Runtime runtime(options_for("cuda"));
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const Stream stream = runtime.wrap_stream(reinterpret_cast<void*>(per_thread_stream));
  const Function write =
      runtime
          .compile({"__global__ void write(int* x, int value, long long delay) {"
                    "  for (long long end = clock64() + delay; clock64() < end;);"
                    "  *x = value; }",
                    {"write"}})
          .function("write");
  const Launch once{.grid = 1, .block = 1, .stream = stream};
  const Tensor kept = runtime.empty({DType::int32, {1}}, stream);
  void* freed = nullptr;
  {
    const Tensor x = runtime.empty(kept.spec(), stream);
    write.launch(once, x, 1, 400'000'000LL);
    freed = x.data();
  }
  Tensor y;
  in_a_new_thread([&] {
    y = runtime.empty(kept.spec(), stream);
    write.launch(once, y, 2, 0LL);
    stream.synchronize();
  });
  stream.synchronize();
  if (is_real()) {
    EXPECT_THAT(y.to_vector<int>(), ElementsAre(2));
  } else {
    EXPECT_NE(y.data(), freed);
  }
}

TEST_P(Cuda, ABlockThatAGraphUsesIsKeptForAsLongAsTheGraph) {
  const Runtime runtime(options_for("cuda"));
  const Stream stream = runtime.create_stream();
  for (const std::int64_t size : {std::int64_t{1000}, 64 * mebibyte}) {
    Tensor during = runtime.empty(bytes(size), stream);
    Tensor after = runtime.empty(bytes(size), stream);
    const std::set addresses = {during.data(), after.data()};
    const Plan plan = runtime.prepare("copy", {during.spec()});
    const Owned graph = capture(stream.native(), [&] {
      plan.launch({during}, {after}, stream);
      during = {};
    });
    const std::int64_t before = free_mebibytes();
    after = {};
    runtime.release_memory();
    EXPECT_LT(free_mebibytes() - before, 64);
    std::vector<Tensor> later;
    for (int i = 0; i < 3; ++i) {
      EXPECT_FALSE(
          addresses.contains(later.emplace_back(runtime.empty(bytes(size), stream)).data()))
          << size;
    }
  }
}

TEST_P(Cuda, ACaptureCanAllocateAndFree) {
  const Runtime runtime(options_for("cuda"));
  const Stream stream = runtime.create_stream();
  const Tensor x = runtime.empty({DType::float32, {1 << 20}}, stream);
  void* spare = runtime.call("sum", {x}, {}, stream).data();
  capture(stream.native(), [&] { EXPECT_NE(runtime.call("sum", {x}, {}, stream).data(), spare); });
}

TEST_P(Cuda, WhateverEndsDuringACaptureLeavesItWhole) {
  for (const bool elsewhere : {false, true}) {
    std::optional<Runtime> runtime(options_for("cuda"));
    std::optional<Module> module = runtime->compile({"__global__ void k() {}", {"k"}});
    module->function("k").launch({.grid = 1, .block = 1});
    // A gather has memory on the host, for its faults.
    std::optional<Tensor> result = runtime->call(
        "gather", {runtime->empty(bytes(8 * mebibyte)), runtime->tensor<int>({0}, {1})});
    std::optional<Tensor> large = runtime->empty(bytes(8 * mebibyte), runtime->create_stream());
    const auto end = [&] { module.reset(), result.reset(), large.reset(), runtime.reset(); };
    capture(new_stream().get(), [&] { elsewhere ? in_a_new_thread(end) : end(); });
  }
}

TEST_P(Cuda, ATensorCanEndWhileTheDefaultStreamIsBlocked) {
  const Runtime runtime(options_for("cuda"));
  Tensor large = runtime.empty(bytes(8 * mebibyte));
  capture(new_stream(true).get(), [&] { large = {}; });
}

TEST_P(Cuda, WorkOnAnotherStreamLeavesACaptureWhole) {
  capture(new_stream().get(), [&] {
    const Runtime runtime(options_for("cuda"));
    const Stream stream = runtime.create_stream();
    runtime.call("sum", {runtime.empty(bytes(8 * mebibyte), stream)}, {}, stream);
    stream.record().synchronize();
    stream.synchronize();
  });
}

TEST_P(Cuda, AProgramsStreamIsNotUsedAfterItsLastTensor) {
  const Runtime runtime(options_for("cuda"));
  Owned own = new_stream();
  const Stream wrapped = runtime.wrap_stream(own.get());
  runtime.empty(bytes(1000), wrapped);
  own.reset();
  runtime.release_memory();
}

TEST_P(Cuda, ThePoolKeepsFreedMemoryUpToItsSize) {
  const auto kept_with = [&](const char* size) {
    const Setting setting("KILN_POOL_SIZE", size);
    const Runtime runtime(options_for("cuda"));
    const std::int64_t before = free_mebibytes();
    runtime.empty(bytes(64 * mebibyte));
    runtime.empty(bytes(mebibyte));
    const std::int64_t kept = before - free_mebibytes();
    runtime.release_memory();
    EXPECT_LE(before - free_mebibytes(), 0);
    return kept;
  };
  EXPECT_GE(kept_with(nullptr), 64);
  EXPECT_LE(kept_with("32M"), 32);
  EXPECT_LE(kept_with("0"), 0);
}

TEST_P(Cuda, ACallLeavesTheThreadsContextAsItWas) {
  if (error_of([] { Runtime(options_for("cuda:1")); }) != "no error")
    GTEST_SKIP() << "it needs a second GPU";
  const auto call_on_the_second = [&] {
    void* before = current_context();
    {
      const Runtime second(options_for("cuda:1"));
      EXPECT_EQ(current_context(), before);
      second.call("add", {second.empty(bytes(1000)), 1});
      EXPECT_EQ(current_context(), before);
    }
    EXPECT_EQ(current_context(), before);
  };
  call_on_the_second();
  in_a_new_thread(call_on_the_second);
}

using StandInCuda = Cuda;
INSTANTIATE_TEST_SUITE_P(, StandInCuda, testing::Values("stand_in"),
                         [](const auto& each) { return each.param; });

Source counter() {
  return {"namespace stats { __device__ int calls; } __global__ void k() { ++stats::calls; }",
          {"k"}};
}

TEST_P(StandInCuda, ALaunchsAttributesReachTheDriver) {
  const Function k = Runtime(options_for("cuda")).compile(counter()).function("k");
  k.launch({.grid = {4, 6}, .block = 32, .shared_bytes = 8, .cluster = {2, 3}});
  EXPECT_THAT(record().configured_launch, ElementsAre(4, 6, 1, 32, 1, 1, 8, 4, 2, 3, 1));
  k.launch({.grid = 264, .block = 1024, .cooperative = true});
  EXPECT_THAT(record().configured_launch, ElementsAre(264, 1, 1, 1024, 1, 1, 0, 2, 1, 0, 0));
  k.launch({.grid = 2, .cooperative = true, .cluster = 2});
  EXPECT_THAT(record().configured_launch, ElementsAre(2, 1, 1, 1, 1, 1, 0, 2, 1, 0, 0, 4, 2, 1, 1));
  EXPECT_THAT(error_of([&] { k.launch({.grid = 265, .block = 1024, .cooperative = true}); }),
              HasSubstr("cuda:0 runs at most 264 at once"));
  EXPECT_THAT(error_of([&] { k.launch({.grid = 3, .cluster = 2}); }),
              HasSubstr("not a whole number of clusters"));
  EXPECT_THAT(error_of([&] {
                k.launch({.grid = {4, 4}, .cluster = {4, 4}});
              }),
              HasSubstr("more than 8 blocks"));
}

TEST_P(StandInCuda, AModuleAsksTheDriverAboutItsParts) {
  const Module module = Runtime(options_for("cuda")).compile(counter());
  EXPECT_THAT(module.function("k").resources(), testing::FieldsAre(40, 1024, 16, 256));
  EXPECT_THAT(module.function("k").occupancy({16, 8}), testing::FieldsAre(16, 16 * 132));
  const Owned stream = new_stream();
  capture(stream.get(), [&] { EXPECT_EQ(module.variable("stats::calls").size(), 4); });
  EXPECT_EQ(record().variable, "_ZN5stats5callsE");
}

TEST_P(StandInCuda, AnOldDriverRunsAllThatItCan) {
  const Setting old("KILN_CUDA_LIBRARY", KILN_OLD_CUDA);
  const Module module = Runtime(options_for("cuda")).compile(counter());
  const Function k = module.function("k");
  EXPECT_EQ(error_of([&] { k.launch({}); }), "no error");
  EXPECT_THAT(
      error_of([&] { k.launch({.grid = 2, .cluster = 2}); }),
      HasSubstr("unavailable: the driver of cuda:0 is too old for cooperative and cluster"));
  EXPECT_THAT(error_of([&] { k.occupancy(32); }), HasSubstr("too old"));
  EXPECT_THAT(error_of([&] { module.variable("stats::calls"); }), HasSubstr("too old"));
}

}  // namespace
}  // namespace kiln::test
