#include "tests/passes/listing.h"

namespace kiln::test {
namespace {

constexpr std::string_view normed_layer = R"(
    w = f32[6, 128]
    x = f32[1, 128]
    n = rms_norm(x)
    y = matmul(n, w) transpose_b=true)";

TEST(FuseNorms, LeavesTheRowInSharedMemory) {
  expect_after("fuse-norms", normed_layer, R"(
    @3: 0 bytes
    contract [6, 128] keeps 1
      operand [1, 128] as shared f32[128, 1] at [0, 0] [0, 1]
      operand [6, 128] as f32[128, 1] at [1, 0] [0, 1]
      f32 t0 = load sums
      store t0 to f32[1, 0]
      prologue reduce [128] along [0]
      f32 t0 = load f32[1]
      f32 t1 = multiply(t0, t0)
      f32 t2 = Sum(t1)
      f32 t3 = number
      f32 t4 = divide(t2, t3)
      f32 t5 = number
      f32 t6 = add(t4, t5)
      f32 t7 = rsqrt(t6)
      f32 t8 = multiply(t0, t7)
      store t8 to shared f32[1]
      reads @0 @1, writes @2)");
}

TEST(FuseNorms, KeepsANormThatIsNeededElsewhere) {
  EXPECT_EQ(planned(std::string(normed_layer) + "\nreturn y, n").dispatches.size(), 2);
}

TEST(FuseNorms, ALaterBlockStillReadsTheRowThatAnEarlierOneWouldOverwrite) {
  const passes::Executable plan = planned(R"(
    w = f32[128, 128]
    x = f32[1, 128]
    n = rms_norm(x)
    p = matmul(n, w) transpose_b=true
    y = add(x, p))");
  EXPECT_EQ(plan.dispatches.size(), 1);
  EXPECT_EQ(plan.aliasing.of(1, 2), passes::Aliasing::Outcome::overwritten);
}

}  // namespace
}  // namespace kiln::test
