#include "tests/passes/listing.h"

namespace kiln::test {
namespace {

TEST(Simplify, DropsWhatNoResultNeeds) {
  expect_after("simplify", R"(
    a, b = f32[4]
    dead = exp(a)
    also_dead = add(dead, b)
    y = abs(b)
    return y)",
               R"(
    %0 = input 1 : f32[4]
    %1 = abs(%0) : f32[4]
    return %1)");
}

TEST(Simplify, MergesEqualNodesAndThenTheirReaders) {
  expect_after("simplify", R"(
    x = f32[4]
    a = exp(x)
    b = exp(x)
    c = abs(a)
    d = abs(b)
    y = add(c, d)
    return y)",
               R"(
    %0 = input 0 : f32[4]
    %1 = exp(%0) : f32[4]
    %2 = abs(%1) : f32[4]
    %3 = add(%2, %2) : f32[4]
    return %3)");
}

TEST(Simplify, KeepsApartNodesThatDifferInAnAttribute) {
  expect_after("simplify", R"(
    x = f32[4, 4]
    a = sum(x) axes=[0] keepdims=true
    b = sum(x) axes=[1] keepdims=true
    y = add(a, b)
    return y)",
               R"(
    %0 = input 0 : f32[4, 4]
    %1 = reduce(%0) Sum axes=[0] in f32 : f32[1, 4]
    %2 = reduce(%0) Sum axes=[1] in f32 : f32[4, 1]
    %3 = restride(%1) [_, 1] : f32[4, 4]
    %4 = restride(%2) [0, _] : f32[4, 4]
    %5 = add(%3, %4) : f32[4, 4]
    return %5)");
}

TEST(Simplify, KeepsEqualConstantsApart) {
  expect_after("simplify", R"(
    x = f32[]
    a = scale(x) scale=2
    b = scale(x) scale=2
    y = add(a, b)
    return y)",
               R"(
    %0 = input 0 : f32[]
    %1 = number 0x40000000 : f32[]
    %2 = multiply(%0, %1) : f32[]
    %3 = number 0x40000000 : f32[]
    %4 = multiply(%0, %3) : f32[]
    %5 = add(%2, %4) : f32[]
    return %5)");
}

TEST(Simplify, FoldsAChainOfRestridesIntoOne) {
  expect_after("simplify", R"(
    x = f32[6, 8]
    a = slice(x) starts=[1] ends=[8] axes=[1] steps=[2]
    b = transpose(a)
    c = reverse(b) axes=[0]
    y = abs(c)
    return y)",
               R"(
    %0 = input 0 : f32[6, 8]
    %1 = restride(%0) [1*-2, 0] from [0, 7] : f32[4, 6]
    %2 = abs(%1) : f32[4, 6]
    return %2)");
}

TEST(Simplify, DropsViewsThatCancel) {
  expect_after("simplify", R"(
    x = f32[6, 8]
    a = transpose(x)
    b = transpose(a)
    c = reshape(b) shape=[48]
    d = reshape(c) shape=[6, 8]
    y = abs(d)
    return y)",
               R"(
    %0 = input 0 : f32[6, 8]
    %1 = abs(%0) : f32[6, 8]
    return %1)");
}

TEST(Simplify, ARestrideThatKeepsTheOrderIsAReshape) {
  expect_after("simplify", R"(
    x = f32[1, 8]
    a = transpose(x)
    y = abs(a)
    return y)",
               R"(
    %0 = input 0 : f32[1, 8]
    %1 = reshape(%0) : f32[8, 1]
    %2 = abs(%1) : f32[8, 1]
    return %2)");
}

TEST(Simplify, DropsACastToTheSameDtypeUnlessItRounds) {
  expect_after("simplify", R"(
    x = f32[4]
    a = exp(x)
    b = cast(a) dtype=f32
    y = abs(b)
    return y)",
               R"(
    %0 = input 0 : f32[4]
    %1 = exp(%0) : f32[4]
    %2 = abs(%1) : f32[4]
    return %2)");
  expect_after("simplify", R"(
    x = f16[4]
    a = exp(x)
    b = cast(a) dtype=f16
    y = abs(b)
    return y)",
               R"(
    %0 = input 0 : f16[4]
    %1 = exp(%0) : f16[4]
    %2 = cast(%1) : f16[4]
    %3 = abs(%2) : f16[4]
    return %3)");
}

TEST(Simplify, ANodeWithNoElementsNeedsNoOperands) {
  expect_after("simplify", R"(
    x = f32[4]
    a = exp(x)
    y = slice(a) starts=[2] ends=[2]
    return y)",
               R"(
    %0 = empty : f32[0]
    return %0)");
}

TEST(Simplify, MakesATreeOfALongConcat) {
  expect_after("simplify", R"(
    a, b = f32[1]
    y = concat(a, b, a, b, a, b, a, a, b, b)
    return y)",
               R"(
    %0 = input 0 : f32[1]
    %1 = input 1 : f32[1]
    %2 = concat(%0, %1, %0, %1, %0, %1, %0, %0) axis=0 : f32[8]
    %3 = concat(%2, %1, %1) axis=0 : f32[10]
    return %3)");
}

TEST(Simplify, LongConcatsThatStartAlikeShareTheirStart) {
  expect_after("simplify", R"(
    a, b = f32[1]
    y = concat(a, b, a, b, a, b, a, a, a)
    z = concat(a, b, a, b, a, b, a, a, b, b)
    return y, z)",
               R"(
    %0 = input 0 : f32[1]
    %1 = input 1 : f32[1]
    %2 = concat(%0, %1, %0, %1, %0, %1, %0, %0) axis=0 : f32[8]
    %3 = concat(%2, %0) axis=0 : f32[9]
    %4 = concat(%2, %1, %1) axis=0 : f32[10]
    return %3, %4)");
}

TEST(Simplify, ChoosesBetweenCloseHalvesThatArithmeticReads) {
  expect_after("simplify", R"(
    a, b = f32[4, 8]
    c = negative(b)
    d = concat(c, a) axis=1
    y = abs(d)
    return y)",
               R"(
    %0 = input 0 : f32[4, 8]
    %1 = input 1 : f32[4, 8]
    %2 = negative(%1) : f32[4, 8]
    %3 = iota [0, 1, 0] : i64[4, 2, 8]
    %4 = restride(%0) [0, _, 1] : f32[4, 2, 8]
    %5 = restride(%2) [0, _, 1] : f32[4, 2, 8]
    %6 = where(%3, %4, %5) of bool f32 f32 : f32[4, 2, 8]
    %7 = reshape(%6) : f32[4, 16]
    %8 = abs(%7) : f32[4, 16]
    return %8)");
}

TEST(Simplify, ChoosesBetweenAHalfAndAConstant) {
  const std::string text = text_after("simplify", lowered(R"(
    a = f32[4, 8]
    zeros = full() shape=[4, 8] dtype=f32 value=0
    b = concat(zeros, a) axis=1
    y = abs(b)
    return y)"));
  EXPECT_EQ(occurrences("concat", text), 0) << text;
  EXPECT_EQ(occurrences("where", text), 1) << text;
}

TEST(Simplify, KeepsAConcatOfHalvesThatAreFarApart) {
  expect_after("simplify", R"(
    a, b = f32[4, 1024]
    c = negative(b)
    d = concat(c, a) axis=1
    y = abs(d)
    return y)",
               R"(
    %0 = input 0 : f32[4, 1024]
    %1 = input 1 : f32[4, 1024]
    %2 = negative(%1) : f32[4, 1024]
    %3 = concat(%2, %0) axis=1 : f32[4, 2048]
    %4 = abs(%3) : f32[4, 2048]
    return %4)");
}

TEST(Simplify, KeepsAConcatOfHalvesThatIsWantedInMemory) {
  expect_after("simplify", R"(
    a, b = f32[4, 8]
    c = negative(b)
    y = concat(c, a) axis=1
    return y)",
               R"(
    %0 = input 0 : f32[4, 8]
    %1 = input 1 : f32[4, 8]
    %2 = negative(%1) : f32[4, 8]
    %3 = concat(%2, %0) axis=1 : f32[4, 16]
    return %3)");
}

TEST(Simplify, AResultThatIsAnInputBecomesACopy) {
  expect_after("simplify", R"(
    x = f32[4]
    y = abs(x)
    return x, y)",
               R"(
    %0 = input 0 : f32[4]
    %1 = abs(%0) : f32[4]
    %2 = reshape(%0) : f32[4]
    return %2, %1)");
}

TEST(Simplify, AResultThatEqualsAnotherBecomesACopy) {
  expect_after("simplify", R"(
    x = f32[4]
    y = abs(x)
    z = abs(x)
    return y, z)",
               R"(
    %0 = input 0 : f32[4]
    %1 = abs(%0) : f32[4]
    %2 = reshape(%1) : f32[4]
    return %1, %2)");
}

TEST(Simplify, ADeadReaderChangesNothing) {
  const std::string live =
      "a, b = f16[4, 8]\nc = negative(b)\nd = concat(c, a) axis=1\ny = abs(d)\n";
  EXPECT_EQ(text_after("simplify", lowered(live + "dead = sum(d)\nreturn y")),
            text_after("simplify", lowered(live + "return y")));
}

}  // namespace
}  // namespace kiln::test
