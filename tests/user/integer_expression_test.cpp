#include "runtime/user/integer_expression.h"

#include <random>

#include "runtime/core/error.h"
#include "tests/support/support.h"

namespace kiln::test {
namespace {

std::int64_t value_of(const std::string& text, const Dims& values = {0, 0, 0}) {
  const auto slot = [](const std::string& name) { return static_cast<std::size_t>(name[0] - 'a'); };
  return IntegerExpression(text, slot).evaluate(values);
}

// The C++ compiler is the oracle, so its advice on parentheses is not wanted.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wparentheses"
#define KILN_EXPECT_AS_IN_C(...) \
  EXPECT_EQ(value_of(#__VA_ARGS__, {a, b, c}), static_cast<std::int64_t>(__VA_ARGS__))

TEST(IntegerExpression, MeansWhatItDoesInC) {
  std::mt19937 random(1);
  std::uniform_int_distribution<std::int64_t> draw(-9, 9);
  for (int i = 0; i < 200; ++i) {
    const std::int64_t a = draw(random);
    const std::int64_t b = draw(random);
    const std::int64_t c = draw(random) + 10;
    KILN_EXPECT_AS_IN_C(a - b - c * a / c % 7 + -b);
    KILN_EXPECT_AS_IN_C(c << 2 + 1 >> 1 < a * a == b > 0);
    KILN_EXPECT_AS_IN_C(a & b | c ^ 0x1f & a);
    KILN_EXPECT_AS_IN_C(a <= b || b != 0 && c / b >= 2);
    KILN_EXPECT_AS_IN_C(a == 0 ? b : b == 0 ? c : (c + 1) / a / b);
    KILN_EXPECT_AS_IN_C(!(a > b) + !(a < b));
    const double quotient = static_cast<double>(a) / static_cast<double>(c);
    EXPECT_EQ(value_of("ceil_div(a, c)", {a, b, c}), std::ceil(quotient));
    EXPECT_EQ(value_of("round_up(-a, -c) / -c", {a, b, c}), std::ceil(quotient));
    EXPECT_EQ(value_of("min(a, max(b, c))", {a, b, c}), std::min(a, std::max(b, c)));
  }
  EXPECT_EQ(value_of("next_power_of_2(0) + next_power_of_2(64) + next_power_of_2(65)"), 193);
}
#undef KILN_EXPECT_AS_IN_C
#pragma GCC diagnostic pop

TEST(IntegerExpression, RefusesWhatHasNoValue) {
  for (const char* text :
       {"1 / a", "1 % a", "ceil_div(1, a)", "1 << 63", "1 << -1", "1 >> 64",
        "9223372036854775807 + 1", "(-9223372036854775807 - 1) / -1", "4294967296 * 4294967296",
        "round_up(9223372036854775807, 2)", "next_power_of_2(9223372036854775807)"})
    EXPECT_THAT(error_of([&] { value_of(text); }), HasSubstr("divides by zero or overflows"))
        << text;
}

TEST(IntegerExpression, RefusesBadText) {
  for (const char* text : {"", "a b", "(a", "a)", "a ? b", "min(a)", "min(a, b, c)", "1.5", "1e3",
                           "010", "a // 2", "a ** 2", "99999999999999999999", "a = 1"})
    EXPECT_THAT(error_of([&] { value_of(text); }), HasSubstr("invalid_argument: in ")) << text;
  EXPECT_THAT(error_of([] { value_of(std::string(500, '(')); }), HasSubstr("limit"));
  EXPECT_THAT(error_of([] { value_of(std::string(2000, '-')); }), HasSubstr("limit"));
}

}  // namespace
}  // namespace kiln::test
