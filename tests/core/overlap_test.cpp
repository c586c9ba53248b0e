#include "runtime/core/overlap.h"

#include <random>
#include <set>

#include "runtime/core/layout.h"
#include "tests/support/support.h"

namespace kiln::test {
namespace {

/// Every byte of a view, counted from `lowest`.
std::set<std::int64_t> bytes_in(const TensorSpec& spec, std::int64_t lowest) {
  std::set<std::int64_t> found;
  const std::int64_t size = bytes_per_element(spec.dtype);
  for (std::int64_t byte = 0; byte < size; ++byte) found.insert(lowest + byte);
  for (std::size_t axis = 0; axis < spec.shape.size(); ++axis) {
    for (const std::int64_t start : std::exchange(found, {})) {
      for (std::int64_t i = 0; i < spec.shape[axis]; ++i)
        found.insert(start + i * std::abs(spec.strides[axis]) * size);
    }
  }
  return found;
}

TEST(Overlap, AgreesWithAListOfEveryByte) {
  std::mt19937 random(1);  // NOLINT(cert-msc51-cpp): a failure must repeat.
  const auto between = [&](int low, int high) {
    return std::uniform_int_distribution(low, high)(random);
  };
  const auto any_view = [&] {
    TensorSpec spec{std::array{DType::uint8, DType::int16, DType::int32}.at(between(0, 2))};
    for (int rank = between(0, 3); rank > 0; --rank) {
      spec.shape.push_back(between(0, 5));
      spec.strides.push_back(between(-24, 24));
    }
    return spec;
  };
  std::array<int, 2> outcomes{};
  for (int trial = 0; trial < 5000; ++trial) {
    const TensorSpec a = any_view();
    const TensorSpec b = any_view();
    const int distance = between(-40, 40);
    const std::set in_a = bytes_in(a, 0);
    const bool meet = std::ranges::any_of(bytes_in(b, distance),
                                          [&](std::int64_t byte) { return in_a.contains(byte); });
    ASSERT_EQ(may_share_memory(a, b, distance), meet) << trial;
    ++outcomes.at(meet ? 1 : 0);
  }
  EXPECT_THAT(outcomes, testing::Each(testing::Gt(500)));
}

TEST(Overlap, SlicesOfAHugeArrayAreToldApart) {
  constexpr std::int64_t side = 1 << 15;
  const TensorSpec every_other{DType::float32, {side * side / 2}, {2}};
  EXPECT_FALSE(may_share_memory(every_other, every_other, 4));
  EXPECT_TRUE(may_share_memory(every_other, every_other, 8));
  const TensorSpec half_of_each_row{DType::float32, {side, side / 2}, {side, 1}};
  EXPECT_FALSE(may_share_memory(half_of_each_row, half_of_each_row, 2 * side));
  EXPECT_TRUE(may_share_memory(half_of_each_row, half_of_each_row, 2 * side - 4));
}

}  // namespace
}  // namespace kiln::test
