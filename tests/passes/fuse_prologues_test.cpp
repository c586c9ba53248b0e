#include "tests/passes/listing.h"

namespace kiln::test {
namespace {

constexpr std::string_view quantised_layer = R"(
    codes = u8[32, 2, 32]
    scales = f16[32, 2, 1]
    x = f16[3, 128]
    q = unpack_int4(codes)
    groups = multiply(q, scales)
    w = reshape(groups) shape=[32, 128]
    y = matmul(x, w) transpose_b=true)";

std::size_t launches(const passes::Tunings& tunings) {
  return planned(quantised_layer, tunings).dispatches.size();
}

/// As if `kiln tune` had kept the usual options, for the problems that start with these words.
passes::Tunings stored_for(std::vector<std::string> families) {
  return {.stored = [families = std::move(families)](const std::string& problem) {
    const auto is_of = [&](const std::string& family) { return problem.starts_with(family); };
    return std::ranges::any_of(families, is_of) ? std::optional(Tuning()) : std::nullopt;
  }};
}

TEST(FusePrologues, LaysTheMapsInputsOverTheProductsSpace) {
  expect_after("fuse-prologues", quantised_layer, R"(
    @4: 0 bytes
    streamed [3, 32, 2, 32, 2] keeps 2
      u8 t0 = load u8[0, 64, 32, 1, 0]
      i64 t1 = load iota[0, 0, 0, 0, 1]
      i8 t2 = signed_nibble(t0, t1)
      f16 t3 = load f16[0, 2, 1, 0, 0]
      f32 t4 = t2
      f32 t5 = t3
      f32 t6 = multiply(t4, t5)
      f16 t7 = t6
      multiply t7 by f16[128, 0, 64, 2, 1]
      f32 t0 = load sums
      f16 t1 = t0
      store t1 to f16[32, 1, 0, 0, 0]
      reads @2 @0 @1, writes @3)");
}

TEST(FusePrologues, KeepsTwoTunedKernelsUntilTheOneIsTuned) {
  EXPECT_EQ(launches(stored_for({"map", "contract"})), 2);
  EXPECT_EQ(launches(stored_for({"map", "contract", "streamed"})), 1);
}

TEST(FusePrologues, IgnoresATuningOfTheUnquantisedLayer) {
  EXPECT_EQ(launches(stored_for({"contract"})), 1);
}

}  // namespace
}  // namespace kiln::test
