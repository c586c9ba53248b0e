#include "tests/passes/listing.h"

namespace kiln::test {
namespace {

std::string narrowed(std::string_view listing) { return text_after("narrow", lowered(listing)); }

TEST(Narrow, ComputesOnlyTheRowsThatAreKept) {
  const std::string text = narrowed(R"(
    x = f32[64, 8]
    v, w = f32[8, 8]
    a = matmul(x, v)
    b = rms_norm(a)
    c = matmul(b, w)
    d = add(c, a)
    y = slice(d) starts=[-1] ends=[64]
    return y)");
  EXPECT_EQ(occurrences("[1, 8, 8] keeps 2", text), 2) << text;
}

TEST(Narrow, KeepsAProductThatSomethingReadsWhole) {
  const std::string text = narrowed(R"(
    x = f32[64, 8]
    v, w = f32[8, 8]
    a = matmul(x, v)
    b = softmax(a) axis=0
    c = matmul(b, w)
    y = slice(c) starts=[0] ends=[2]
    return y)");
  EXPECT_EQ(occurrences("[64, 8, 8] keeps 2", text), 1) << text;
  EXPECT_EQ(occurrences("[2, 8, 8] keeps 2", text), 1) << text;
}

TEST(Narrow, HalvesAProductWhoseHalvesMeet) {
  constexpr std::string_view start = R"(
    bias = f32[32]
    w = f32[8, 32]
    x = f32[4, 8]
    p = matmul(x, w)
    s = add(p, bias)
    gate, up = split(s) axis=1 parts=2
    open = silu(gate)
)";
  const std::string gated = narrowed(std::string(start) + "y = multiply(open, up)\nreturn y");
  EXPECT_EQ(occurrences("[4, 16, 8] keeps 2", gated), 2) << gated;
  const std::string apart = narrowed(std::string(start) + "return open\nreturn up");
  EXPECT_EQ(occurrences("[4, 32, 8] keeps 2", apart), 1) << apart;
}

TEST(Narrow, LeavesAWindowsAxesWhole) {
  const std::string text = narrowed(R"(
    w = f32[2, 2, 3]
    x = f32[1, 2, 18]
    c = conv(x, w)
    y = slice(c) starts=[0] ends=[2] axes=[2]
    return y)");
  EXPECT_EQ(occurrences("f32[1, 2, 16]", text), 1) << text;
}

}  // namespace
}  // namespace kiln::test
