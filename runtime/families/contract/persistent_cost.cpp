#include "runtime/families/contract/persistent_cost.h"

#include <algorithm>

#include "runtime/core/layout.h"

namespace kiln::contraction {

std::int64_t resident_clusters(const Cluster& cluster, const Target& target) {
  // A cluster lies in one GPC, and those differ in size, so larger ones leave some unused.
  return (cluster.size() <= 2 ? target.multiprocessors : target.multiprocessors * 10 / 11) /
         cluster.size();
}

double expected_cycles(const PersistentConfig& config, const PersistentShape& shape,
                       const Target& target) {
  const auto real = [](std::int64_t value) { return static_cast<double>(value); };
  const double atoms = real(std::max<std::int64_t>(config.tile_m / 64, 1));
  const double n = real(config.tile_n);
  const double k_tile =
      std::max({atoms * 4 * std::max(n / 2, 16 + n / 4), real(config.stage_bytes(shape)) / 56,
                2400 / real(config.stages), 130.0});
  const double products = real(ceil_div(config.k_tiles_per_split, config.cluster.k)) * k_tile;
  const double epilogue = 400 + real(config.tile_m) * n * (0.05 + shape.result_instructions / 200);
  const double waves = real(ceil_div(config.work_tiles, resident_clusters(config.cluster, target)));
  double cycles = config.ping_pong
                      ? waves * std::max(products, (products + 1.6 * epilogue) / 2) + 1.6 * epilogue
                      : waves * (products + epilogue);
  if (config.cluster.size() > 1) cycles += config.cluster.k > 1 ? 1500 : 300;
  const double floor = real(shape.operands[0].bytes + shape.operands[1].bytes) / 1600;
  cycles = std::max(cycles, floor) + 0.1 * std::min(cycles, floor);
  if (config.split_k > 1)
    cycles += 4000 + real(config.split_k * shape.batch * shape.m * shape.n) / 250;
  return cycles;
}

}  // namespace kiln::contraction
