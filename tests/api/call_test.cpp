#include <numeric>
#include <thread>

#include "tests/support/support.h"

namespace kiln::test {
namespace {

using Call = OnDevice;
KILN_ON_EVERY_DEVICE(Call);

TEST_P(Call, ANewNumberCostsNoCompile) {
  const Tensor x = runtime().tensor<int>({1, 2}, {2});
  runtime().call("multiply", {x, 2});
  const Stats before = runtime().stats();
  EXPECT_THAT(runtime().call("multiply", {x, 5}).to_vector<int>(), ElementsAre(5, 10));
  EXPECT_THAT(runtime().call("scale", {x}, {{"scale", 7}}).to_vector<int>(), ElementsAre(7, 14));
  EXPECT_EQ(runtime().stats().compiled, before.compiled);
}

TEST_P(Call, WritesInPlaceButRefusesOtherOverlap) {
  const Tensor x = runtime().tensor<int>({1, 2, 3, 4}, {4});
  runtime().call_into("add", {x, x}, {x});
  EXPECT_THAT(error_of([&] {
                runtime().call_into("add", {x.view({3}), 1}, {x.view({3}, {}, 1)});
              }),
              HasSubstr("overlaps input 0"));
  EXPECT_THAT(error_of([&] {
                runtime().call_into("add", {x, x.view({1})}, {x});
              }),
              HasSubstr("overlaps input 1"));
  EXPECT_THAT(x.to_vector<int>(), ElementsAre(2, 4, 6, 8));
}

TEST_P(Call, WritesNothingOutsideItsOutput) {
  const Tensor all = runtime().tensor(std::vector<std::int8_t>(100, -1), {100});
  const Tensor ones = runtime().tensor(std::vector<std::int8_t>(37, 1), {37});
  runtime().call_into("copy", {ones}, {all.view({37}, {}, 16)});
  std::vector<std::int8_t> expected(100, -1);
  std::fill_n(expected.begin() + 16, 37, 1);
  EXPECT_EQ(all.to_vector<std::int8_t>(), expected);
}

TEST_P(Call, TakesAnyNonZeroByteForTrue) {
  const Tensor bytes = runtime().tensor<std::uint8_t>({0, 1, 2, 255}, {4});
  const Tensor flags = runtime().wrap(bytes.data(), {DType::boolean, {4}});
  EXPECT_THAT(runtime().call("cast", {flags}, {{"dtype", DType::int32}}).to_vector<int>(),
              ElementsAre(0, 1, 1, 1));
}

TEST_P(Call, IsRightAtEveryOffsetAfterAnAlignedCall) {
  constexpr std::int64_t length = 101;
  std::vector<std::int16_t> values(length + 8);
  std::iota(values.begin(), values.end(), 0);
  const Tensor source = runtime().tensor(values, {length + 8});
  const Tensor room = runtime().empty(source.spec());
  for (std::int64_t offset = 0; offset < 8; ++offset) {
    for (int moved = 0; moved < 3; ++moved) {
      const auto part = [&](const Tensor& whole, int number) {
        return whole.view({length}, {}, moved == number ? offset : 0);
      };
      runtime().call_into("add", {part(source, 0), part(source, 1)}, {part(room, 2)});
      std::vector<std::int16_t> expected;
      for (std::int64_t i = 0; i < length; ++i)
        expected.push_back(static_cast<std::int16_t>(2 * i + (moved < 2 ? offset : 0)));
      EXPECT_EQ(part(room, 2).to_vector<std::int16_t>(), expected) << offset << ' ' << moved;
    }
  }
}

TEST_P(Call, APlanRefusesOtherOperands) {
  const Tensor x = runtime().tensor<float>({1, 2, 3, 4, 5}, {5});
  const Plan plan = runtime().prepare("multiply", {x.view({4}).spec(), 1.0});
  const Tensor y = runtime().empty(plan.outputs()[0]);
  plan.launch({x.view({4}), 0.5}, {y});
  EXPECT_THAT(y.to_vector<float>(), ElementsAre(0.5, 1, 1.5, 2));
  EXPECT_THAT(error_of([&] { plan.launch({x, 1.0}, {y}); }), HasSubstr("input 0 is float32 [5]"));
  EXPECT_THAT(error_of([&] {
                plan.launch({x.view({4}, {}, 1), 1.0}, {y});
              }),
              HasSubstr("aligned to 4 bytes"));
  EXPECT_THAT(error_of([&] { plan.launch({y, y}, {y}); }), HasSubstr("to be a number"));
  EXPECT_THAT(error_of([&] { plan.launch({y}, {y}); }), HasSubstr("takes 2 input(s)"));
  EXPECT_THAT(error_of([&] { Plan().launch({}, {}); }), HasSubstr("handle is empty"));
}

TEST_P(Call, EventsOrderTwoStreams) {
  const Stream first = runtime().create_stream();
  const Stream second = runtime().create_stream();
  const Tensor x = runtime().tensor(std::vector<int>(1 << 16, 0), {1 << 16});
  const Event start = first.record();
  for (int i = 0; i < 20; ++i) runtime().call_into("add", {x, 1}, {x}, {}, first);
  const Event done = first.record();
  second.wait(done);
  EXPECT_THAT(runtime().call("add", {x, 1}, {}, second).to_vector<int>(), testing::Each(21));
  EXPECT_GT(done.milliseconds_since(start), 0);
}

TEST_P(Call, ThreadsShareOneRuntimeAndOneCompile) {
  const Runtime uncached(
      {.device = GetParam(), .cache_dir = "", .specialize = Specialize::dynamic});
  std::vector<std::jthread> threads;
  for (int number = 0; number < 8; ++number) {
    threads.emplace_back([&, number] {
      const Tensor x = uncached.tensor(std::vector(number + 2, number), {number + 2});
      for (int i = 0; i < 50; ++i)
        EXPECT_THAT(uncached.call("add", {x, i}).to_vector<int>(), testing::Each(number + i));
    });
  }
  threads.clear();
  EXPECT_EQ(uncached.stats().compiled, 1);
}

TEST_P(Call, ReachesPast32BitIndices) {
  if (on_host() || runtime().device().memory_bytes < std::uint64_t{12} << 30)
    GTEST_SKIP() << "it needs a GPU with 12 GiB";
  constexpr std::int64_t rows = 65539;
  constexpr std::int64_t columns = 65541;
  const auto ramp = [&](std::int64_t length, int period) {
    std::vector<std::uint8_t> values;
    for (std::int64_t i = 0; i < length; ++i)
      values.push_back(static_cast<std::uint8_t>(i % period));
    return runtime().tensor(values, {length});
  };
  const Tensor sums = runtime().call("add", {ramp(rows, 101).view({rows, 1}), ramp(columns, 103)});
  const Tensor flipped = runtime().call("reverse", {sums});
  for (const std::int64_t row : {std::int64_t{0}, rows / 2, rows - 8, rows - 1}) {
    std::vector<std::uint8_t> expected;
    for (std::int64_t i = 0; i < columns; ++i)
      expected.push_back(static_cast<std::uint8_t>(row % 101 + i % 103));
    EXPECT_EQ(sums.view({columns}, {}, row * columns).to_vector<std::uint8_t>(), expected);
    EXPECT_EQ(flipped.view({columns}, {-1}, (rows - row) * columns - 1).to_vector<std::uint8_t>(),
              expected);
  }
}

}  // namespace
}  // namespace kiln::test
