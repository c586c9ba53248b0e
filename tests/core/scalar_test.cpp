#include "runtime/core/scalar.h"

#include <bit>
#include <cmath>

#include "tests/support/support.h"

namespace kiln {
namespace {

TEST(Scalar, HalvesRoundToNearestAndTiesToEven) {
  for (const DType dtype : {DType::float16, DType::bfloat16}) {
    for (std::uint64_t bits = 0; std::isfinite(to_double(decode(bits + 1, dtype))); ++bits) {
      const double low = to_double(decode(bits, dtype));
      const double middle = (low + to_double(decode(bits + 1, dtype))) / 2;
      ASSERT_EQ(encode(-low, dtype), bits | 0x8000);
      ASSERT_EQ(encode(std::nextafter(middle, 0), dtype), bits);
      ASSERT_EQ(encode(middle, dtype), bits + bits % 2);
      ASSERT_EQ(encode(std::nextafter(middle, HUGE_VAL), dtype), bits + 1);
    }
  }
  EXPECT_EQ(encode(1.0, DType::float16), 0x3c00);
  EXPECT_EQ(encode(65520.0, DType::float16), 0x7c00);
  EXPECT_EQ(encode(0x1p-24, DType::float16), 1);
  EXPECT_EQ(encode(3.0, DType::bfloat16), std::bit_cast<std::uint32_t>(3.0F) >> 16);
}

TEST(Scalar, FitsOnlyWithinTheRange) {
  EXPECT_TRUE(fits(-128, DType::int8));
  EXPECT_FALSE(fits(128, DType::int8));
  EXPECT_FALSE(fits(-1, DType::uint64));
  EXPECT_TRUE(fits(UINT64_MAX, DType::uint64));
  EXPECT_FALSE(fits(UINT64_MAX, DType::int64));
  EXPECT_TRUE(fits(2.0, DType::int8));
  EXPECT_FALSE(fits(1e18, DType::int64));  // As a double, it stands for many integers.
}

}  // namespace
}  // namespace kiln
