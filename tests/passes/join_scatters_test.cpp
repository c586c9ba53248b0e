#include "tests/passes/listing.h"

namespace kiln::test {
namespace {

TEST(JoinScatters, RepeatsTheScatterOverTheMapsSpaceAndDropsTheRepeats) {
  EXPECT_THAT(text_after("join-scatters", lowered(R"(
    cache = f16[5, 8]
    start = i64[]
    x = f16[3, 8]
    q, k = split(x) sizes=[2, 1]
    r = negative(q)
    c = update_slice(cache, k, start)
    y = matmul(r, c) transpose_b=true
    return c, y)")),
              HasSubstr(unindented(R"(
    map [2, 8]
      f16 t0 = load f16[8, 1]
      f32 t1 = t0
      f32 t2 = negative(t1)
      f16 t3 = t2
      i64 t4 = number
      f16 t5 = load f16[0, 1]
      i64 t6 = load i64[0, 0]
      i64 t7 = number
      i64 t8 = number
      i64 t9 = fault
      i64 t10 = check_start(t6, t7, t8, t9)
      i64 t11 = load iota[1, 0]
      bool t12 = t11
      i64 t13 = number
      i64 t14 = where(t12, t13, t10)
      store t3 to f16[8, 1] shifted t4 by 0
      store t5 to f16[0, 1] shifted t14 by 8
      reads @2 @2+16 @1, writes @5 @3)")));
}

TEST(JoinScatters, AMapThatIsReadBeforeTheScatterStaysAhead) {
  EXPECT_EQ(occurrences("shifted", text_after("join-scatters", lowered(R"(
    cache = f16[5, 8]
    start = i64[]
    w = f16[8, 8]
    x = f16[1, 8]
    r = negative(x)
    p = matmul(r, w)
    k = add(p, x)
    c = update_slice(cache, k, start))"))),
            1);
}

TEST(JoinScatters, AMapOfTheUpdatedTensorStaysBehind) {
  EXPECT_EQ(occurrences("shifted", text_after("join-scatters", lowered(R"(
    cache = f16[4, 8]
    start = i64[]
    x = f16[1, 8]
    c = update_slice(cache, x, start)
    r = add(c, x)
    y = matmul(r, r) transpose_b=true
    return c, y)"))),
            1);
}

}  // namespace
}  // namespace kiln::test
