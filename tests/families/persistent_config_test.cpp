#include "runtime/families/contract/persistent_config.h"

#include <algorithm>
#include <random>

#include "runtime/core/layout.h"
#include "tests/support/support.h"

namespace kiln::contraction {
namespace {

PersistentShape plain_shape(std::int64_t m, std::int64_t n, std::int64_t k) {
  return {DType::bfloat16,
          1,
          m,
          n,
          k,
          {{{.has_map = true, .bytes = 2 * m * k}, {.has_map = true, .bytes = 2 * n * k}}}};
}

PersistentConfig default_for(std::int64_t m, std::int64_t n, std::int64_t k) {
  return persistent_configs(plain_shape(m, n, k), Target::parse("sm_90")).front();
}

TEST(PersistentConfigs, EachFitsAndCoversItsProblem) {
  const Target target = Target::parse("sm_90");
  std::mt19937 random(0);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  const auto extent = [&] {
    return static_cast<std::int64_t>(1 + random() % (2U << random() % 14));
  };
  for (int trial = 0; trial < 40; ++trial) {
    const PersistentShape shape = plain_shape(extent(), extent(), extent());
    const std::vector<PersistentConfig> configs = persistent_configs(shape, target);
    EXPECT_TRUE(std::ranges::is_sorted(configs, {}, &PersistentConfig::cycles));
    for (const PersistentConfig& config : configs) {
      const std::int64_t last_split =
          ceil_div(shape.k, 64) - (config.split_k - 1) * config.k_tiles_per_split;
      EXPECT_LE(config.shared_bytes(shape), target.shared_bytes);
      EXPECT_GE(last_split, config.cluster.k);
      EXPECT_LE(last_split, config.k_tiles_per_split);
      EXPECT_TRUE(config.tile_m >= 64 || config.tile_m >= shape.m);
    }
  }
}

TEST(PersistentConfigs, ALargeProductTakesALargeTile) {
  const PersistentConfig config = default_for(8192, 8192, 8192);
  EXPECT_GE(config.tile_m * config.tile_n, 128 * 256);
  EXPECT_EQ(config.split_k * config.cluster.k, 1);
}

TEST(PersistentConfigs, ASmallResultOfALongKStillFillsTheCard) {
  const PersistentConfig config = default_for(64, 256, 1 << 18);
  EXPECT_GE(config.work_tiles * config.cluster.size(), 100);
}

}  // namespace
}  // namespace kiln::contraction
