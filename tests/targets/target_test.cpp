#include "runtime/targets/target.h"

#include <algorithm>
#include <array>

#include "runtime/targets/architectures.h"
#include "tests/support/support.h"

namespace kiln {
namespace {

TEST(Target, EachArchitectureHasItsOwnRow) {
  const Target hopper = Target::parse("sm_90a");
  EXPECT_EQ(hopper.name, "sm_90");
  EXPECT_EQ(hopper.multiprocessors, 132);
  EXPECT_EQ(hopper.registers_per_multiprocessor, 65536);
  EXPECT_EQ(hopper.l2_bytes, 50 << 20);
  EXPECT_TRUE(hopper.matrix.wgmma);

  const Target turing = Target::parse("sm_75");
  EXPECT_EQ(turing.multiprocessors, 40);
  EXPECT_EQ(turing.threads_per_multiprocessor, 1024);
  EXPECT_FALSE(turing.matrix.mma);

  const Target instinct = Target::parse("gfx942:sramecc+:xnack-");
  EXPECT_EQ(instinct.multiprocessors, 304);
  EXPECT_EQ(instinct.wave_size, 64);
  EXPECT_TRUE(instinct.matrix.mfma && !instinct.matrix.need_tuning);
}

TEST(Target, TheH100KeepsItsMeasuredRates) {
  for (const char* name : {"sm_90", "host", "host64"}) {
    const auto [fma, fma64, mma, wgmma, copy, producer_copy, mma64] = Target::parse(name).rates;
    EXPECT_EQ((std::array{fma, fma64, mma, wgmma, copy, producer_copy, mma64}),
              (std::array<double, 7>{100, 50, 1600, 2290, 36, 74, 100}));
  }
}

TEST(Target, RatesAreAFractionOfTheCardsPublishedPeaks) {
  struct Card {
    const char* target;
    double gigahertz;
    double Rates::*rate;
    double teraflops;
  };
  // The MI250X's are of one die.
  const Card cards[] = {{"sm_80", 1.41, &Rates::fma, 19.5},    {"sm_80", 1.41, &Rates::fma64, 9.7},
                        {"sm_80", 1.41, &Rates::mma, 312},     {"sm_89", 2.52, &Rates::mma, 165.2},
                        {"sm_120", 2.407, &Rates::mma, 209.5}, {"gfx908", 1.5, &Rates::fma64, 11.5},
                        {"gfx90a", 1.7, &Rates::mma, 191.5},   {"gfx942", 2.1, &Rates::fma64, 81.7},
                        {"gfx942", 2.1, &Rates::mma, 1307.4},  {"gfx1100", 2.5, &Rates::mma, 123},
                        {"gfx1201", 2.97, &Rates::mma, 194.6}, {"sm_80", 1.41, &Rates::mma64, 19.5},
                        {"gfx942", 2.1, &Rates::mma64, 163.4}};
  for (const auto& [name, gigahertz, rate, teraflops] : cards) {
    const Target target = Target::parse(name);
    const double sustained =
        2 * target.rates.*rate * static_cast<double>(target.multiprocessors) * gigahertz / 1000;
    EXPECT_NEAR(sustained / teraflops, 25.0 / 32, 0.005) << name;
  }
}

TEST(Target, EveryKnownNameHasTheRatesOfItsInstructions) {
  for (const std::string& name : known_target_names()) {
    const Target target = Target::parse(name);
    EXPECT_EQ(target.name, name);
    EXPECT_GT(std::min({target.rates.fma, target.rates.fma64, target.rates.copy_bytes}), 0) << name;
    EXPECT_EQ(target.rates.mma > 0, target.matrix.mma || target.matrix.mfma || target.matrix.wmma)
        << name;
  }
}

TEST(Target, ANameWithNoRowTakesASafeOne) {
  const Target vega = Target::parse("gfx90c:xnack+");
  EXPECT_EQ(vega.name, "gfx90c");
  EXPECT_EQ(vega.wave_size, 64);
  EXPECT_FALSE(vega.matrix.mfma);
  EXPECT_TRUE(Target::parse("gfx941").matrix.mfma);
  EXPECT_TRUE(Target::parse("gfx1153").matrix.wmma);
  EXPECT_EQ(Target::parse("gfx810").wave_size, 64);
  for (const char* name : {"gfx1010", "gfx1036", "gfx1170", "gfx1250"}) {
    EXPECT_EQ(Target::parse(name).wave_size, 32) << name;
    EXPECT_FALSE(Target::parse(name).matrix.wmma) << name;
  }

  EXPECT_EQ(Target::parse("sm_88").shared_bytes, 99U * 1024);
  EXPECT_EQ(Target::parse("sm_101").cluster_blocks, 8);
  for (const char* name : {"sm_50", "sm_62", "sm_72"})
    EXPECT_FALSE(Target::parse(name).matrix.mma) << name;
}

std::string families_of(const char* name) {
  std::string names;
  for (const Target& family : Target::parse(name).families()) names += family.full_name() + " ";
  return names;
}

TEST(Target, AFamilyHasOnlyTheCardsThatRunItsCode) {
  EXPECT_EQ(families_of("sm_100"), "sm_100f ");
  EXPECT_EQ(families_of("sm_103"), "sm_100f sm_103f ");
  EXPECT_EQ(families_of("sm_101"), "sm_101f ");
  EXPECT_EQ(families_of("sm_110"), "sm_110f ");
  EXPECT_EQ(families_of("sm_121"), "sm_120f sm_121f ");
  EXPECT_EQ(families_of("gfx90c"), "gfx9-generic ");
  EXPECT_EQ(families_of("gfx1151"), "gfx11-generic ");
  for (const char* name : {"host", "sm_89", "sm_90", "gfx908", "gfx90a", "gfx11-generic"})
    EXPECT_EQ(families_of(name), "") << name;
}

TEST(Target, TheHostStandsInForAnH100) {
  const Target hopper = Target::parse("sm_90");
  for (const char* name : {"host", "host64"}) {
    const Target host = Target::parse(name);
    EXPECT_EQ(host.multiprocessors, hopper.multiprocessors);
    EXPECT_EQ(host.threads_per_multiprocessor, hopper.threads_per_multiprocessor);
    EXPECT_EQ(host.shared_bytes, hopper.shared_bytes);
    EXPECT_FALSE(host.matrix.wgmma);
  }
}

TEST(Target, ADeviceNewerThanTheTableCanBePlannedFor) {
  const Target newer = Target::of_device("sm_990");
  EXPECT_EQ(newer.shared_bytes, 48U * 1024);
  EXPECT_GT(newer.multiprocessors, 0);
  EXPECT_GT(newer.rates.mma, 0);
  EXPECT_TRUE(newer.matrix.mma);
  EXPECT_FALSE(newer.matrix.wgmma);
  EXPECT_EQ(Target::of_device("gfx9ff").wave_size, 64);
  const Target radeon = Target::of_device("gfx1199");
  EXPECT_EQ(radeon.wave_size, 32);
  EXPECT_FALSE(radeon.matrix.wmma);
  EXPECT_THROW(Target::parse("sm_990"), Error);
}

}  // namespace
}  // namespace kiln
