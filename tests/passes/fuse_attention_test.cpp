#include "tests/passes/listing.h"

namespace kiln::test {
namespace {

using testing::AllOf;
using testing::Not;

/// The scores `s` of 8 heads, the positions `i` and `j`, and the given lines, which make `t`.
std::string layer(const std::string& lines, const std::string& dtype = "f16") {
  return "q, k, v = " + dtype + R"([2, 8, 512, 64]
s = matmul(q, k) transpose_b=true
j = arange() stop=512
i = reshape(j) shape=[512, 1]
)" + unindented(lines) +
         "w = softmax(t)\ny = matmul(w, v)\nreturn y\n";
}

std::string fused(const std::string& listing) {
  return text_after("fuse-attention", lowered(listing));
}

bool fuses(const std::string& listing) { return occurrences("attention", fused(listing)) > 0; }

std::string score_function_of(const std::string& lines) {
  const std::string text = fused(layer(lines));
  const std::size_t begin = text.find('{') + 1;
  return text.substr(begin, text.find('}') - begin);
}

TEST(FuseAttention, RepeatedKeysAreReadOnceAndTheScaleOnQMoves) {
  expect_after("fuse-attention", R"(
    k = f16[2, 1, 40, 16]
    q = f16[2, 4, 30, 16]
    r = broadcast_to(k) shape=[2, 4, 40, 16]
    p = multiply(q, 0.25)
    s = matmul(p, r) transpose_b=true
    w = softmax(s)
    y = matmul(w, r)
    return y)",
               R"(
    %0 = input 0 : f16[2, 1, 40, 16]
    %1 = input 1 : f16[2, 4, 30, 16]
    %2 = opaque(%1, %0, %0) attention {score = product; factor = f32 number0} empty=nan f32:0x3e800000 : f16[2, 4, 30, 16]
    return %2)");
}

TEST(FuseAttention, ComparisonsOfPositionsBecomeTheBand) {
  const std::string text = fused(layer(R"(
    d = subtract(i, j)
    a = greater_equal(d, 0)
    b = less(d, 5)
    c = logical_and(a, b)
    t = where(c, s, -inf))"));
  EXPECT_THAT(text, HasSubstr("{score = product; factor = f32 number0; lowest = i64 number1; "
                              "highest = i64 number2} empty=nan f32:0x3f800000 "
                              "i64:0xfffffffffffffffc i64:0x0"));
}

TEST(FuseAttention, OnlyMinusInfinityIsSkipped) {
  const std::string mask = "c = less_equal(j, i)\n";
  for (const char* rest : {"t = where(c, s, -3e38)", "m = where(c, s, -inf)\nt = tanh(m)",
                           "m = where(c, s, -inf)\nt = multiply(m, -1)"}) {
    EXPECT_THAT(score_function_of(mask + rest),
                AllOf(HasSubstr("less_equal("), Not(HasSubstr("highest"))));
  }
}

TEST(FuseAttention, AnArangeWithAnotherStepIsNoBand) {
  EXPECT_THAT(score_function_of("e = arange() stop=1024 step=2\nc = less(e, i)\n"
                                "t = where(c, s, -inf)"),
              Not(HasSubstr("highest")));
}

TEST(FuseAttention, ASoftCapTakesTwoInstructions) {
  EXPECT_EQ(score_function_of(
                "a = multiply(s, 0.125)\nb = divide(a, 30)\nc = tanh(b)\nt = multiply(c, 30)"),
            "f32 t0 = multiply(product, f32 number0); f32 t1 = quick_tanh(t0); score = t1; "
            "factor = f32 number1");
}

TEST(FuseAttention, NoFactorIsDeferredPastABiasOrIfItIsNegative) {
  EXPECT_THAT(score_function_of("b = f16[512]\na = add(s, b)\nt = multiply(a, 0.125)"),
              Not(HasSubstr("factor")));
  EXPECT_THAT(score_function_of("t = multiply(s, -0.125)"), Not(HasSubstr("factor")));
}

TEST(FuseAttention, AQuotientThatIsRoundedDownStaysADivision) {
  EXPECT_THAT(score_function_of("a = divide(s, 41)\nt = floor(a)"), HasSubstr("divide("));
}

TEST(FuseAttention, ATableIsReadInTheKernelOnlyIfItsIndexIsInRange) {
  const auto with_most = [](int most) {
    return fused(layer("b = f16[8, 9]\nd = subtract(i, j)\nc = clip(d) min=0 max=" +
                       std::to_string(most) + "\ng = gather(b, c) axis=1\nt = add(s, g)"));
  };
  EXPECT_THAT(with_most(8), AllOf(HasSubstr("i32 t2 = clip("), Not(HasSubstr("gather"))));
  EXPECT_THAT(with_most(9), AllOf(HasSubstr("attention"), HasSubstr("gather")));
}

TEST(FuseAttention, WhatIsCostlyAndTheSameForAllHeadsIsStored) {
  const std::string lines = R"(
    d = subtract(i, j)
    a = abs(d)
    l = log1p(a)
    r = sqrt(l)
    o = cos(r)
    c = cast(o) dtype=f16
    t = add(s, c))";
  EXPECT_THAT(score_function_of(lines),
              AllOf(HasSubstr("tensor0(batch, batch, query, key)"), Not(HasSubstr("log1p"))));
}

TEST(FuseAttention, ASecondProductAmongTheOperandsIsCaptured) {
  EXPECT_EQ(
      occurrences("contract", fused(layer("r = matmul(q, v) transpose_b=true\nt = add(s, r)"))),
      1U);
}

TEST(FuseAttention, ScoresWithOtherReadersAreLeftAlone) {
  const std::string plain = layer("t = multiply(s, 0.125)");
  EXPECT_TRUE(fuses(plain));
  for (const char* more : {"return s", "return t", "return w", "z = matmul(w, k)\nreturn z",
                           "z = max(t) axes=[3] keepdims=true\nreturn z"})
    EXPECT_FALSE(fuses(plain + more)) << more;
  EXPECT_FALSE(fuses(layer("r = transpose(s) axes=[0, 1, 3, 2]\nt = add(s, r)")));
  EXPECT_FALSE(fuses(layer("t = cumsum(s) axis=3")));
}

std::string bare(const std::string& tensors, const std::string& setting = "",
                 const std::string& weights = "w = softmax(s)") {
  return "q, k, v = " + tensors + "\ns = matmul(q, k) transpose_b=true " + setting + "\n" +
         weights + "\ny = matmul(w, v) " + setting + "\nreturn y";
}

TEST(FuseAttention, WhatIsNoAttentionIsLeftAlone) {
  EXPECT_TRUE(fuses(bare("f32[64, 256]")));
  EXPECT_FALSE(fuses(bare("f32[64, 257]")));
  for (const char* weights :
       {"w = softmax(s) axis=0", "w = log_softmax(s)", "a = softmax(s)\nw = square(a)",
        "a = softmax(s)\nw = cast(a) dtype=f16", "a = softmax(s)\nw = transpose(a)"})
    EXPECT_FALSE(fuses(bare("f32[64, 64]", "", weights))) << weights;
}

TEST(FuseAttention, QuickerProductsAreLeftAlone) {
  EXPECT_TRUE(fuses(bare("f32[64, 2048, 128]")));
  EXPECT_FALSE(fuses(bare("f32[64, 2048, 128]", "tf32=true")));
  EXPECT_TRUE(fuses(bare("f32[64, 2048, 32]", "tf32=true")));
  EXPECT_TRUE(fuses(bare("f32[2, 128, 128]", "tf32=true")));
  EXPECT_FALSE(fuses(bare("f16[100000, 4, 8]")));
  EXPECT_TRUE(fuses(bare("f16[100, 4, 8]")));
}

TEST(FuseAttention, AProductBelongsToOneAttention) {
  const std::string listing = "w0, m = f16[64, 64]\n" +
                              repeated(5, "x{1} = matmul(w{0}, m)\nw{1} = softmax(x{1})") +
                              "return x5";
  EXPECT_EQ(occurrences("attention", fused(listing)), 2U);
}

}  // namespace
}  // namespace kiln::test
