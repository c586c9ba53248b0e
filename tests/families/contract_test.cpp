#include <algorithm>

#include "runtime/families/contract/configs.h"
#include "tests/support/support.h"

namespace kiln::contraction {
namespace {

std::vector<TiledConfig> configs_for(const char* target, std::int64_t m, std::int64_t n,
                                     std::int64_t k) {
  return tiled_configs({DType::float16, false, 1, m, n, k, {true, true}}, Target::parse(target));
}

TEST(ContractConfigs, TheAtomFollowsTheTargetsRow) {
  EXPECT_EQ(configs_for("sm_90", 4096, 4096, 4096).at(0).atom, Atom::mma);
  EXPECT_EQ(configs_for("sm_80", 4096, 4096, 4096).at(0).atom, Atom::mma);
  EXPECT_EQ(configs_for("sm_75", 4096, 4096, 4096).at(0).atom, Atom::fma);
  EXPECT_EQ(configs_for("gfx942", 4096, 4096, 4096).at(0).atom, Atom::mfma);
}

TEST(ContractConfigs, ALargeProductOnAmdTakesALargeTileAndLeavesRoomForAnotherBlock) {
  for (const char* name : {"gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201"}) {
    for (const DType dtype : {DType::bfloat16, DType::float32}) {
      const Target target = Target::parse(name);
      const TiledConfig config =
          tiled_configs({dtype, false, 1, 4096, 4096, 4096, {true, true}}, target).at(0);
      EXPECT_GE(config.tile_m * config.tile_n, 128 * 64) << name << " " << config.name();
      EXPECT_LE(2 * config.shared_bytes(dtype), target.shared_bytes) << name;
    }
  }
}

TEST(ContractConfigs, ACardWithFewerRegistersTakesASmallerTile) {
  Target target = Target::parse("gfx1201");
  const auto area = [&] {
    const TiledConfig config =
        tiled_configs({DType::float16, false, 1, 4096, 4096, 4096, {true, true}}, target).at(0);
    return config.tile_m * config.tile_n;
  };
  EXPECT_EQ(area(), 128 * 128);
  target.registers_per_multiprocessor = Target::parse("gfx1102").registers_per_multiprocessor;
  EXPECT_LT(area(), 128 * 128);
}

TEST(ContractConfigs, TheCheapestComesFirstAndAllFit) {
  for (const char* target : {"sm_75", "sm_86", "sm_90"}) {
    const std::vector<TiledConfig> configs = configs_for(target, 300, 5000, 777);
    EXPECT_TRUE(std::ranges::is_sorted(configs, {}, &TiledConfig::cycles));
    for (const TiledConfig& config : configs) {
      EXPECT_LE(config.shared_bytes(DType::float16), Target::parse(target).shared_bytes);
      const std::int64_t k_per_split = config.k_tiles_per_split * config.tile_k;
      EXPECT_GE(config.split_k * k_per_split, 777);
      EXPECT_LT((config.split_k - 1) * k_per_split, 777);
    }
  }
}

TEST(ContractConfigs, SplitKFillsTheTargetsOwnMultiprocessors) {
  // These two have the same shared memory and instructions, and 16 and 108 multiprocessors.
  EXPECT_EQ(configs_for("sm_87", 512, 512, 16384).at(0).split_k, 1);
  EXPECT_GT(configs_for("sm_80", 512, 512, 16384).at(0).split_k, 1);
}

}  // namespace
}  // namespace kiln::contraction
