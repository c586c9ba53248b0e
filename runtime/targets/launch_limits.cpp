#include "runtime/targets/launch_limits.h"

#include "runtime/core/error.h"
#include "runtime/core/text.h"

namespace kiln {
namespace {

using Size3 = std::array<std::int64_t, 3>;

std::array<std::uint32_t, 3> checked_size(std::string_view what, const Size3& given,
                                          std::int64_t least, const Size3& most) {
  std::array<std::uint32_t, 3> result{};
  for (std::size_t i = 0; i < given.size(); ++i) {
    if (given[i] < least || given[i] > most[i]) {
      reject("the {} ({}) is out of range; each size is from {} to ({})", what, join(given), least,
             join(most));
    }
    result[i] = static_cast<std::uint32_t>(given[i]);
  }
  return result;
}

Size3 largest_grid(const Size3& block, const Target& target) {
  if (target.backend != Backend::hip) return {INT32_MAX, 65535, 65535};
  // HIP counts each dimension's threads in 32 bits. In y and z, 65535 blocks stay far below that.
  return {UINT32_MAX / block[0], 65535, 65535};
}

std::array<std::uint32_t, 3> checked_cluster(const LaunchSizes& sizes, const Target& target) {
  if (sizes.cluster == Size3{1, 1, 1}) return {1, 1, 1};
  const std::int64_t most = target.cluster_blocks;
  if (most == 1)
    reject("{} has no clusters of blocks; they need NVIDIA's sm_90 or later", target.name);
  const auto cluster = checked_size("cluster", sizes.cluster, 1, {most, most, most});
  if (volume(cluster) > static_cast<std::uint64_t>(most))
    reject("the cluster ({}) has more than {} blocks", join(cluster), most);
  for (std::size_t i = 0; i < cluster.size(); ++i) {
    if (sizes.grid[i] % sizes.cluster[i] != 0) {
      reject("the grid ({}) is not a whole number of clusters ({})", join(sizes.grid),
             join(cluster));
    }
  }
  return cluster;
}

}  // namespace

Geometry checked_geometry(const LaunchSizes& sizes, const Target& target) {
  const auto block =
      checked_size("block", sizes.block, 1, {most_block_threads, most_block_threads, 64});
  if (volume(block) > most_block_threads)
    reject("the block ({}) has more than {} threads", join(block), most_block_threads);
  if (sizes.shared_bytes < 0)
    reject("the size of shared memory, {}, is negative", sizes.shared_bytes);
  if (static_cast<std::size_t>(sizes.shared_bytes) > target.shared_bytes) {
    reject("{} bytes of shared memory are more than the {} of {}", sizes.shared_bytes,
           target.shared_bytes, target.name);
  }
  return {.grid = checked_size("grid", sizes.grid, 0, largest_grid(sizes.block, target)),
          .block = block,
          .shared_bytes = static_cast<std::uint32_t>(sizes.shared_bytes),
          .cluster = checked_cluster(sizes, target)};
}

}  // namespace kiln
