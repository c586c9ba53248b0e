#include "runtime/targets/architectures.h"

#include <algorithm>
#include <span>

#include "runtime/core/text.h"

namespace kiln {
namespace {

constexpr MatrixInstructions no_matrix{};
constexpr MatrixInstructions has_mma{.mma = true};
constexpr MatrixInstructions has_wgmma{.mma = true, .wgmma = true};
constexpr MatrixInstructions has_mfma{.mfma = true};
constexpr MatrixInstructions has_wmma{.wmma = true};
constexpr MatrixInstructions models_mma{.mma = true, .need_tuning = true};
constexpr MatrixInstructions models_mfma{.mfma = true, .need_tuning = true};

/// The only rates that were measured: they are fitted to the times of products on an H100 SXM.
constexpr Rates hopper{.fma = 100,
                       .fma64 = 50,
                       .mma = 1600,
                       .wgmma = 2290,
                       .copy_bytes = 36,
                       .producer_copy_bytes = 74,
                       .mma64 = 100};

/// Of the H100's peaks of 128 for fma and 2048 for mma, its fitted rates are this fraction.
constexpr double sustained = 25.0 / 32;

/// Every other card is taken to sustain the same fraction of its peaks, which are for one
/// multiprocessor and one cycle. However fast its L2, it copies no faster than the H100.
constexpr Rates from_peaks(double fma, double fma64, double mma, double l2_bytes,
                           double mma64 = 0) {
  return {.fma = sustained * fma,
          .fma64 = sustained * fma64,
          .mma = sustained * mma,
          .copy_bytes = std::min(sustained * l2_bytes, hopper.copy_bytes),
          .mma64 = sustained * mma64};
}

/// Marks a peak for which no source was found.
constexpr double assumed(double peak) { return peak; }
/// The V100's share of its L2's bandwidth, which is in the middle of those that are published.
constexpr double assumed_l2 = 2048.0 / 80;

// NVIDIA's peaks:
// - fma and fma64: the CUDA Programming Guide's tables of throughput and of compute capabilities,
//   and <helper_cuda.h> in NVIDIA's samples.
// - mma and mma64: the dense TFLOPS, for mma with float32 accumulators, in the whitepapers of the
//   A100, Ada and RTX Blackwell, over the card's multiprocessors and clock.
// - L2: the A100's whitepaper, which has the V100's too.
// AMD's:
// - fma, fma64 and L2: the peaks of ROCm Compute Profiler, and the pages on the MI100, MI250 and
//   MI300 in ROCm's documentation. fma is without packed or dual-issue instructions. RDNA 1, 2 and
//   4 have fma64 from LLVM's SISchedule.td.
// - mma and mma64: AMD's Matrix Instruction Calculator, for the 16 x 16 instructions that Kiln
// uses.
//   SISchedule.td gives those the same passes on gfx950, whose full rate needs a k of 32.
// clang-format off
//                                   fma  fma64        mma            L2               mma64
constexpr Rates p100    = from_peaks(64,  32,          0,             assumed_l2);
constexpr Rates pascal  = from_peaks(128, 4,           0,             assumed_l2);
constexpr Rates volta   = from_peaks(64,  32,          0,             2048.0 / 80);
constexpr Rates turing  = from_peaks(64,  2,           0,             assumed_l2);
constexpr Rates a100    = from_peaks(64,  32,          1024,          5120.0 / 108,    64);
constexpr Rates geforce = from_peaks(128, 2,           256,           assumed_l2);
constexpr Rates jetson  = from_peaks(128, 2,           assumed(512),  assumed_l2);
constexpr Rates b200    = from_peaks(128, 64,          assumed(1024), assumed(64),     assumed(64));
constexpr Rates b300    = from_peaks(128, 2,           assumed(1024), assumed(64));
constexpr Rates gcn     = from_peaks(64,  assumed(4),  0,             assumed_l2);
constexpr Rates vega20  = from_peaks(64,  assumed(32), 0,             assumed_l2);
constexpr Rates cdna1   = from_peaks(64,  32,          0,             32 * 64.0 / 120);
constexpr Rates cdna2   = from_peaks(64,  64,          512,           32 * 64.0 / 110, 128);
constexpr Rates cdna3   = from_peaks(64,  64,          1024,          16 * 128.0 / 38, 128);
constexpr Rates cdna4   = from_peaks(64,  64,          1024,          16 * 128.0 / 32);
constexpr Rates rdna    = from_peaks(64,  4,           0,             assumed_l2);
constexpr Rates rdna3   = from_peaks(64,  2,           256,           assumed_l2);
constexpr Rates rdna4   = from_peaks(64,  2,           512,           assumed_l2);
// clang-format on

// Multiprocessors and L2 are the published figures of the card that a row names. NVIDIA's other
// sizes are limits of the compute capability, as in CCCL's <cuda/__device/arch_traits.h>.
//
// AMD's are from "AMD GPU specifications" in ROCm's documentation, except for the threads: 10 waves
// for each SIMD up to gfx908, 8 on later gfx9, 20 on RDNA 1 and 16 after it. A multiprocessor is a
// compute unit, which on RDNA is half of a workgroup processor, with half of its registers and LDS.
// L2 is the sum over a card's dies, without the Infinity Cache behind it.
// clang-format off
constexpr Architecture architectures[] = {
    // name     wave shared count threads registers L2
    // The host stands in for an H100, so that tests reach the paths that a GPU takes.
    {"host",    32,  227,   132,  2048,   256,      50,  models_mma,  hopper},
    {"host64",  64,  227,   132,  2048,   256,      50,  models_mfma, hopper},
    {"sm_60",   32,  48,    56,   2048,   256,      4,   no_matrix, p100},    // P100
    {"sm_61",   32,  48,    30,   2048,   256,      3,   no_matrix, pascal},  // P40
    {"sm_70",   32,  96,    80,   2048,   256,      6,   no_matrix, volta},   // V100
    {"sm_75",   32,  64,    40,   1024,   256,      4,   no_matrix, turing},  // T4
    {"sm_80",   32,  163,   108,  2048,   256,      40,  has_mma,   a100},    // A100
    {"sm_86",   32,  99,    82,   1536,   256,      6,   has_mma,   geforce}, // RTX 3090
    {"sm_87",   32,  163,   16,   1536,   256,      4,   has_mma,   jetson},  // AGX Orin
    {"sm_89",   32,  99,    128,  1536,   256,      72,  has_mma,   geforce}, // RTX 4090
    {"sm_90",   32,  227,   132,  2048,   256,      50,  has_wgmma, hopper},  // H100 SXM
    {"sm_100",  32,  227,   148,  2048,   256,      126, has_mma,   b200},    // B200
    {"sm_103",  32,  227,   148,  2048,   256,      126, has_mma,   b300},    // B300
    {"sm_110",  32,  227,   20,   1536,   256,      32,  has_mma,   jetson},  // AGX Thor
    {"sm_120",  32,  99,    170,  1536,   256,      96,  has_mma,   geforce}, // RTX 5090
    {"sm_121",  32,  99,    48,   1536,   256,      24,  has_mma,   jetson},  // GB10
    {"gfx803",  64,  64,    36,   2560,   256,      2,   no_matrix, gcn},     // MI6
    {"gfx900",  64,  64,    64,   2560,   256,      4,   no_matrix, gcn},     // MI25
    {"gfx906",  64,  64,    60,   2560,   256,      4,   no_matrix, vega20},  // MI50
    {"gfx908",  64,  64,    120,  2560,   256,      8,   no_matrix, cdna1},   // MI100
    {"gfx90a",  64,  64,    110,  2048,   512,      8,   has_mfma,  cdna2},   // A die of an MI250X
    {"gfx942",  64,  64,    304,  2048,   512,      32,  has_mfma,  cdna3},   // MI300X
    {"gfx950",  64,  160,   256,  2048,   512,      32,  has_mfma,  cdna4},   // MI355X
    {"gfx1012", 32,  64,    22,   1280,   256,      4,   no_matrix, rdna},    // Pro W5500
    {"gfx1030", 32,  64,    80,   1024,   256,      4,   no_matrix, rdna},    // RX 6900 XT
    {"gfx1031", 32,  64,    40,   1024,   256,      3,   no_matrix, rdna},    // RX 6700 XT
    {"gfx1032", 32,  64,    32,   1024,   256,      2,   no_matrix, rdna},    // RX 6600 XT
    {"gfx1100", 32,  64,    96,   1024,   384,      6,   has_wmma,  rdna3},   // RX 7900 XTX
    {"gfx1101", 32,  64,    60,   1024,   384,      4,   has_wmma,  rdna3},   // RX 7800 XT
    {"gfx1102", 32,  64,    32,   1024,   256,      2,   has_wmma,  rdna3},   // RX 7600
    {"gfx1103", 32,  64,    12,   1024,   256,      2,   has_wmma,  rdna3},   // Radeon 780M
    {"gfx1150", 32,  64,    16,   1024,   256,      2,   has_wmma,  rdna3},   // Radeon 890M
    {"gfx1151", 32,  64,    40,   1024,   384,      2,   has_wmma,  rdna3},   // Radeon 8060S
    {"gfx1152", 32,  64,    8,    1024,   256,      1,   has_wmma,  rdna3},   // Radeon 860M
    {"gfx1200", 32,  64,    32,   1024,   384,      4,   has_wmma,  rdna4},   // RX 9060 XT
    {"gfx1201", 32,  64,    64,   1024,   384,      8,   has_wmma,  rdna4},   // RX 9070 XT
};
// clang-format on

struct Family {
  std::string_view head;
  std::string_view members;
};

/// Each row, and the other names that take it: the rest of those that NVRTC 12 and 13 and AMD's
/// comgr list. A member has all of the row's instructions, and at least its shared memory.
constexpr Family relatives[] = {
    {"sm_61", "sm_50 sm_52 sm_53 sm_62"},
    {"sm_70", "sm_72"},
    {"sm_86", "sm_88"},
    {"sm_100", "sm_107"},
    {"sm_110", "sm_101"},  // Its name before CUDA 13.
    {"gfx803", "gfx801 gfx802 gfx805 gfx810"},
    {"gfx900", "gfx902 gfx904 gfx909 gfx90c gfx9-generic"},
    {"gfx942", "gfx940 gfx941 gfx9-4-generic"},
    {"gfx1012", "gfx1010 gfx1011 gfx1013 gfx10-1-generic"},
    {"gfx1032", "gfx1033 gfx1034 gfx1035 gfx1036 gfx10-3-generic"},
    {"gfx1102", "gfx11-generic"},
    {"gfx1152", "gfx1153 gfx1154"},
    {"gfx1200", "gfx12-generic"},
    // Their matrix instructions are not those of RDNA 3 or 4, so they take a row that has none.
    {"gfx1032", "gfx1170 gfx1171 gfx1172 gfx11-7-generic"},
    {"gfx1030", "gfx1250 gfx1251 gfx12-5-generic gfx1310 gfx13-generic"}};

/// From "AMDGPU Generic Processors" in LLVM's guide to its AMDGPU back end.
constexpr Family generic_targets[] = {
    {"gfx9-generic", "gfx900 gfx902 gfx904 gfx906 gfx909 gfx90c"},
    {"gfx9-4-generic", "gfx942 gfx950"},
    {"gfx10-1-generic", "gfx1010 gfx1011 gfx1012 gfx1013"},
    {"gfx10-3-generic", "gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036"},
    {"gfx11-generic", "gfx1100 gfx1101 gfx1102 gfx1103 gfx1150 gfx1151 gfx1152 gfx1153"},
    {"gfx12-generic", "gfx1200 gfx1201"}};

/// Empty if it is in none of them.
std::string_view head_of(std::string_view name, std::span<const Family> families) {
  for (const auto& [head, members] : families) {
    if (std::ranges::count(split(members, " "), name) > 0) return head;
  }
  return {};
}

const Architecture* find_row(std::string_view name) {
  const auto* found = std::ranges::find(architectures, name, &Architecture::name);
  return found != std::end(architectures) ? found : nullptr;
}

/// It assumes only what every card of its vendor has had for years.
Architecture cautious_row(std::string_view name) {
  if (name.starts_with("gfx")) return *find_row(name.starts_with("gfx1") ? "gfx1030" : "gfx900");
  Architecture row = *find_row(compute_capability(name) < 80 ? "sm_75" : "sm_86");
  row.shared_kibibytes = 48;
  return row;
}

}  // namespace

const std::vector<std::string>& known_target_names() {
  static const std::vector<std::string> names = [] {
    std::vector<std::string> all;
    for (const Architecture& row : architectures) all.emplace_back(row.name);
    for (const Family& family : relatives)
      std::ranges::move(split(family.members, " "), std::back_inserter(all));
    return all;
  }();
  return names;
}

Architecture architecture_of(std::string_view name) {
  const Architecture* row = find_row(name);
  if (row == nullptr) row = find_row(head_of(name, relatives));
  return row != nullptr ? *row : cautious_row(name);
}

std::string_view generic_target_of(std::string_view processor) {
  return head_of(processor, generic_targets);
}

}  // namespace kiln
