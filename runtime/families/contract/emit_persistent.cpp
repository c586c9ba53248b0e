#include <algorithm>

#include "runtime/core/dtype.h"
#include "runtime/core/layout.h"
#include "runtime/core/text.h"
#include "runtime/families/contract/emit.h"
#include "runtime/families/contract/epilogue.h"
#include "runtime/families/contract/problem_sizes.h"
#include "runtime/families/contract/tma_layout.h"

namespace kiln::contraction {
namespace {

/// An operand as the producer loads it.
struct Produced {
  OperandLayout layout;
  std::optional<TmaLayout> tma;
};

/// If the kernel reads a copy, this appends the kernel that makes it.
Produced produce(const Gemm& gemm, std::size_t number, PersistentShape shape, std::int64_t tile_mn,
                 const Planning& planning, Scratch& scratch, Kernels& kernels) {
  PersistentShape::Operand& expected = shape.operands.at(number);
  OperandLayout layout(gemm, number);
  if (!layout.is_packed() || layout.mn_major != expected.mn_major) {
    const OperandLayout copy = packed_copy(gemm, number, expected.mn_major, scratch).value();
    kernels.push_back(emit_operand_copy(layout.operand, copy.operand, planning));
    layout = copy;
  }
  std::optional<TmaLayout> tma = TmaLayout::of(layout, gemm.shape);
  expected.has_map = tma.has_value();
  expected.mn_run = tma ? tma->mn_run : 0;
  return {layout, shape.loads_by_tma(number, tile_mn) ? tma : std::nullopt};
}

std::string tile_type(const Produced& operand, std::int64_t stored_mn, std::int64_t tile_k,
                      bool exact) {
  const OperandLayout& layout = operand.layout;
  std::string tile =
      fmt::format("SharedTile<{}, {}, {}, {}>", short_name(layout.addressing.data().dtype),
                  stored_mn, tile_k, layout.mn_major);
  if (operand.tma) return tile;
  const std::vector<StepRun> runs = layout.addressing.runs(layout.along_lines());
  return fmt::format("CopiedTile<{}, {}, {}>", tile, layout.width,
                     runs.size() == 1 && (!exact || runs[0].extent % layout.width != 0));
}

std::string write_problem(KernelWriter& writer, const PersistentShape& shape,
                          std::int64_t k_tiles_per_split, std::int64_t work_tiles) {
  const Typed sizes =
      ProblemSizes{shape.batch, shape.m, shape.n, shape.k, k_tiles_per_split, work_tiles}.write(
          writer);
  if (shape.phase_taps.empty()) return sizes.text();
  return fmt::format("PhasedShape<{}, {}>{{{}, {}, {{{}}}}}", writer.index_type(),
                     shape.phase_taps.size(), sizes.value,
                     writer.extent(shape.k_tiles_per_tap).value, join(shape.phase_taps));
}

/// `sharers` blocks each load a part of a tile.
Typed write_tma_operand(KernelWriter& writer, const Produced& operand, std::int64_t extent,
                        std::int64_t tile_mn, std::int64_t tile_k, std::int64_t sharers,
                        bool exact) {
  if (operand.layout.mn_major) return operand.tma->write(writer, tile_k / sharers, 0);
  const std::int64_t lines = tile_mn / sharers;
  // A dynamic kernel has the second map whatever the extent, so that it serves them all.
  return operand.tma->write(writer, lines, extent % lines == 0 && !exact ? lines : extent % lines);
}

/// Appends the epilogue, and gives the width of its subtiles.
std::int64_t write_epilogue(KernelWriter& writer, const Gemm& gemm, const Epilogue& epilogue,
                            const PersistentConfig& config, std::vector<std::string>& arguments) {
  // A subtile's sums have 4 bytes each. TMA has two subtiles of results in the buffer.
  const std::int64_t sum_bytes = gemm.twin ? 8 : 4;
  const std::int64_t width =
      config.subtile_width(std::max(2 * bytes_per_element(epilogue.output_dtype()), sum_bytes));
  // Subtiles that overlap must not be in different blocks, where one may write what the other
  // reads.
  const bool may_race =
      config.cluster.k > 1 && config.tile_n % width != 0 && epilogue.loads_per_element(gemm);
  if (const std::optional<TensorMap> map = epilogue.tma_map(gemm, width); map && !may_race) {
    epilogue.write_for_tma(writer, gemm, *map, arguments);
    return width;
  }
  const std::int64_t pack_width = epilogue.width_within(gemm.size(gemm.n));
  arguments.push_back(fmt::format("StagedEpilogue<{}>{{}}", pack_width));
  epilogue.write(writer, pack_width, arguments);
  return config.subtile_width(sum_bytes);
}

}  // namespace

Kernels emit_persistent(const Gemm& gemm, const PersistentShape& shape, PersistentConfig config,
                        const Planning& planning, Scratch& scratch) {
  Kernels kernels;
  std::vector operands = {produce(gemm, 0, shape, config.tile_m, planning, scratch, kernels),
                          produce(gemm, 1, shape, config.tile_n, planning, scratch, kernels)};
  if (gemm.twin)
    operands.push_back(
        produce(gemm.of_twin(), 1, shape, config.tile_n, planning, scratch, kernels));
  // Only TMA multicasts, and the copy of a misaligned operand may have no map. No bit depends on
  // it.
  Cluster& cluster = config.cluster;
  if (!operands[0].tma) cluster.n = 1;
  if (!operands[1].tma) cluster.m = 1;
  const std::int64_t work_tiles = config.split_k * shape.batch *
                                  ceil_div(shape.m, cluster.m * config.tile_m) *
                                  ceil_div(shape.n, cluster.n * config.tile_n);
  const std::int64_t blocks = work_tiles * cluster.size();

  const Epilogue epilogue(gemm, config.split_k, scratch);
  KernelWriter writer(planning, epilogue.fits_32_bits() && fits_32_bits(shape.k) &&
                                    fits_32_bits(blocks * config.threads()) &&
                                    std::ranges::all_of(operands, [](const Produced& each) {
                                      return each.layout.addressing.fits_32_bits();
                                    }));
  writer.mention("wgmma");
  writer.mention(short_name(shape.dtype));
  if (!is_half(shape.dtype)) writer.include("platform/wgmma_k_major");

  std::vector arguments = {write_problem(writer, shape, config.k_tiles_per_split, work_tiles)};
  std::vector<std::string> tiles;
  for (std::size_t number = 0; number < 2; ++number) {
    const Produced& operand = operands[number];
    const OperandLayout& layout = operand.layout;
    const auto by_tma = [&](const Produced& each) {
      return write_tma_operand(writer, each, gemm.size(layout.mn), config.tile_mn(number),
                               shape.tile_k(), number == 0 ? cluster.n : cluster.m, planning.exact);
    };
    tiles.push_back(
        tile_type(operand, config.lines(number, shape), shape.tile_k(), planning.exact));
    if (gemm.twin && number == 1) {
      const std::array twins = {by_tma(operand), by_tma(operands[2])};
      arguments.push_back(fmt::format("Twins<{}, {}>{{{}, {}}}", twins[0].type, twins[1].type,
                                      twins[0].value, twins[1].value));
    } else {
      arguments.push_back(operand.tma
                              ? by_tma(operand).text()
                              : layout.addressing.write(writer, layout.batch, layout.mn, layout.k));
    }
  }
  std::vector<View> weights;
  for (const Produced& operand : std::span(operands).subspan(1))
    weights.push_back(operand.layout.addressing.data());
  arguments.push_back(writer.may_read_early(weights));
  const std::int64_t width = write_epilogue(writer, gemm, epilogue, config, arguments);

  const std::string parameters = fmt::format(
      "PersistentConfig<{}, {}, {}, {}, {}, ClusterShape<{}>, {}, {}>", join(tiles), config.tile_m,
      config.tile_n, config.consumers, config.ping_pong,
      join(Dims{cluster.m, cluster.n, cluster.k}),
      join(Dims{config.stages, width, config.buffer_bytes, shape.products}), config.keeps_b(shape));
  Geometry geometry = linear_geometry(blocks, config.threads());
  geometry.shared_bytes = static_cast<std::uint32_t>(config.shared_bytes(shape));
  geometry.cluster[0] = static_cast<std::uint32_t>(cluster.size());
  writer.make_persistent();
  writer.leave_wait_to_template();
  kernels.push_back(
      writer.finish("contract/persistent", "contract_persistent", parameters, arguments, geometry));
  epilogue.append_reduction(kernels, planning, scratch);
  return kernels;
}

}  // namespace kiln::contraction
