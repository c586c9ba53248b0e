// What a kernel is compiled for. A plan depends on this and on nothing else of the device.
//
// Planners ask for a fact, never for a name. The rows and their sources are in
// architectures.cpp.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace kiln {

enum class Backend { host, cuda, hip };

std::string_view name_of(Backend backend);

/// 90 for `sm_90` and `sm_90a`, and 0 for a name that is not NVIDIA's.
int compute_capability(std::string_view name);

/// Those that Kiln has kernels for. A card may have others.
struct MatrixInstructions {
  /// mma.sync for 16-bit floats, TF32 and int8, with ldmatrix.
  bool mma = false;
  /// Hopper's warpgroup MMA, with TMA and mbarriers.
  bool wgmma = false;
  /// The matrix cores of CDNA 2 and later: MFMA, 16 x 16 for both 16-bit floats and int8.
  bool mfma = false;
  /// Those of RDNA 3 and 4: WMMA, of the same shape and dtypes.
  bool wmma = false;
  /// Whether a plan takes them only if a tuning says so. The host's are slow models.
  bool need_tuning = false;
};

/// What one multiprocessor sustains in Kiln's kernels, which is less than the vendor's peak.
struct Rates {
  /// Multiply-adds in a cycle: of float32, of float64, and of 16-bit floats for the other two. The
  /// rate of mma is that of MFMA or WMMA where a target has those instead. 0 for what it lacks.
  double fma = 0;
  double fma64 = 0;
  double mma = 0;
  double wgmma = 0;
  /// Bytes in a cycle from L2 to shared memory: where each warp copies between its multiplications,
  /// and where TMA or a producer warpgroup does nothing else.
  double copy_bytes = 0;
  double producer_copy_bytes = 0;
  /// Multiply-adds of float64 by mma.sync or MFMA. 0 where Kiln does not use them for it.
  double mma64 = 0;
};

struct Target {
  Backend backend = Backend::host;
  /// Normalised: `sm_90`, `gfx942`, `host` or `host64`.
  std::string name;
  /// Which of NVIDIA's instructions a user's code may have. From sm_90 on it is `a`, all of the
  /// architecture's own, unless the target was named with `f`, for those of its whole family.
  std::string suffix;
  /// Threads.
  int wave_size = 32;
  /// The most shared memory that a block can have.
  std::size_t shared_bytes = 0;
  /// Of a typical card, so that a machine without the card makes the same plan. The card's own
  /// count only sizes a persistent launch.
  std::int64_t multiprocessors = 0;
  /// The most that can be resident at once.
  std::int64_t threads_per_multiprocessor = 0;
  /// Of 32 bits each.
  std::int64_t registers_per_multiprocessor = 0;
  /// Of the same typical card.
  std::int64_t l2_bytes = 0;
  /// The most blocks of a cluster, on every card of the architecture. 1 where it has no clusters.
  std::int64_t cluster_blocks = 1;
  /// Whether a kernel can start before the one ahead of it ends, and then wait for it: NVIDIA's
  /// programmatic dependent launch. The host, which stands in for an H100, plans as if it could.
  bool dependent_launch = false;
  /// Whether one instruction can load a pack from global memory at any element's address. So it
  /// is on AMD, for which host64 stands in.
  bool unaligned_loads = false;
  MatrixInstructions matrix;
  Rates rates;

  /// A known target by name. `sm_90a` is `sm_90`, and AMD's feature suffixes are dropped.
  static Target parse(std::string_view name);
  /// The same, but an architecture newer than Kiln's table gets its vendor's cautious defaults.
  static Target of_device(std::string_view architecture);

  /// Whether the table has its name.
  bool is_known() const;
  /// The name that gives this very target again: `sm_100f`, but `sm_100` for `sm_100a`.
  std::string full_name() const { return suffix == "f" ? name + suffix : name; }
  /// The wider targets whose binaries also run on this one, such as `sm_100f` or `gfx11-generic`.
  std::vector<Target> families() const;
};

}  // namespace kiln
