// Kiln inside a program that has its own memory, log and counters.

#include <map>

#include "tests/support/support.h"

namespace kiln::test {
namespace {

using Embedded = OnDevice;
KILN_ON_EVERY_DEVICE(Embedded);

TEST_P(Embedded, TakesAllItsMemoryFromTheProgramsAllocator) {
  std::map<void*, Tensor> lent;
  std::vector<void*> streams;
  Options options = options_for(GetParam());
  options.allocator = {
      [&](std::size_t bytes, void* stream) {
        const Tensor block = runtime().empty({DType::uint8, {static_cast<std::int64_t>(bytes)}});
        runtime().default_stream().synchronize();
        streams.push_back(stream);
        return lent.emplace(block.data(), block).first->first;
      },
      [&](void* memory, void* stream) {
        runtime().wrap_stream(stream).synchronize();
        EXPECT_EQ(lent.erase(memory), 1);
      }};
  {
    const Runtime guest(options);
    const Stream stream = guest.create_stream();
    const Tensor ones =
        guest.call("full", {}, {{"shape", {1 << 20}}, {"dtype", "int32"}, {"value", 1}}, stream);
    EXPECT_TRUE(lent.contains(ones.data()));
    EXPECT_THAT(guest.call("sum", {ones}, {}, stream).to_vector<std::int64_t>(),
                ElementsAre(1 << 20));
    // Two results, and the sum's workspace.
    EXPECT_EQ(streams, std::vector(3, stream.native()));
    EXPECT_EQ(lent.size(), 1);
  }
  EXPECT_TRUE(lent.empty());
}

TEST(Allocators, OneThatFailsIsAnError) {
  const auto error_with = [](const Allocator& allocator) {
    Options options = options_for("host");
    options.allocator = allocator;
    return error_of([&] { Runtime(options).empty({DType::int8, {3}}); });
  };
  const auto ignore = [](void*, void*) {};
  alignas(16) std::array<char, 32> memory{};
  EXPECT_THAT(error_with({}), HasSubstr("both of its functions"));
  EXPECT_THAT(error_with({[](std::size_t, void*) -> void* { return nullptr; }, ignore}),
              HasSubstr("no memory for 3 bytes"));
  EXPECT_THAT(error_with({[&](std::size_t, void*) -> void* { return &memory[4]; }, ignore}),
              HasSubstr("not aligned"));
}

TEST_P(Embedded, TheCallerCanProvideTheOutputs) {
  const Tensor x = runtime().tensor<int>({1, 2}, {2});
  const Tensor own = runtime().empty(x.spec());
  const auto make = [&](const TensorSpec&) -> const Tensor& { return own; };
  EXPECT_EQ(runtime().call_many("add", {x, 1}, {}, {}, make).at(0).data(), own.data());
  EXPECT_THAT(own.to_vector<int>(), ElementsAre(2, 3));
  EXPECT_THAT(error_of([&] {
                runtime().call_many("add", {x, 0.5}, {}, {}, make);
              }),
              HasSubstr("output 0 is int32"));
}

TEST_P(Embedded, ReportsCompilesToItsLogAndItsCounters) {
  const Folder folder;
  std::vector<std::string> messages;
  const Runtime cold(
      {.device = GetParam(),
       .cache_dir = folder.path(),
       .log_level = LogLevel::info,
       .log = [&](LogLevel, std::string_view message) { messages.emplace_back(message); }});
  EXPECT_EQ(cold.stats().compile_seconds, 0);
  // The tensor is another Runtime's, on the same device.
  const Tensor x = runtime().tensor<int>({1, 2}, {2});
  cold.call("add", {x, 1});
  const Stats first = cold.stats();
  EXPECT_THAT(cold.call("add", {x, 2}).to_vector<int>(), ElementsAre(3, 4));
  EXPECT_THAT(messages, ElementsAre(HasSubstr("compiled kiln_map_add_i32")));
  EXPECT_GT(first.compile_seconds, 0);
  EXPECT_EQ(cold.stats().compile_seconds, first.compile_seconds);
  EXPECT_EQ(cold.stats().compiled, 1);
  EXPECT_EQ(cold.stats().cache_hits, 1);
}

}  // namespace
}  // namespace kiln::test
