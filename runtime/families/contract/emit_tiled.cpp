#include <algorithm>
#include <numeric>

#include "runtime/core/dtype.h"
#include "runtime/core/layout.h"
#include "runtime/core/text.h"
#include "runtime/families/contract/emit.h"
#include "runtime/families/contract/epilogue.h"
#include "runtime/families/contract/operand_layout.h"
#include "runtime/families/contract/problem_sizes.h"

namespace kiln::contraction {
namespace {

/// A template of kernel_templates/kiln/contract/.
struct DeviceTemplate {
  std::string_view header;
  std::string_view name;
};

DeviceTemplate warp_tile_of(const TiledConfig& config) {
  if (config.is_interleaved())
    return config.atom == Atom::fma ? DeviceTemplate{"outer_product", "OuterProductTile"}
                                    : DeviceTemplate{"dmma", "DmmaWarpTile"};
  return {config.atom == Atom::fma ? "warp_tile" : name_of(config.atom), warp_tile_of(config.atom)};
}

DeviceTemplate pipeline_of(const TiledConfig& config) {
  if (config.is_interleaved()) return {"interleaved", "Interleaved"};
  if (config.is_register_staged()) return {"register_staged", "RegisterStaged"};
  return {"multistage", "Multistage"};
}

std::string tile_type(const OperandLayout& layout, std::int64_t tile_mn, const TiledConfig& config,
                      bool exact) {
  const std::vector<StepRun> runs = layout.addressing.runs(layout.along_lines());
  const bool transposes = config.transposes(layout.mn_major);
  std::int64_t width = transposes ? 1 : layout.width;
  // A vector's last pack would reach past its memory. Only a part is read, but memcheck objects.
  if (layout.addressing.runs(layout.across_lines())[0].step[0] == 0)
    width = std::gcd(width, runs[0].extent);
  if (config.is_register_staged()) {
    // It loads only whole packs, and shifts only whole words.
    while (width > runs[0].extent) width /= 2;
    if (width * bytes_per_element(layout.addressing.data().dtype) < 4) width = 1;
  }
  const bool ragged = runs.size() == 1 && width > 1 && (!exact || runs[0].extent % width != 0);
  const std::string shape =
      fmt::format("{}, {}, {}", short_name(layout.addressing.data().dtype), tile_mn, config.tile_k);
  std::string tile = fmt::format("SharedTile<{}, {}>", shape, layout.mn_major);
  if (layout.mn_major && needs_k_major_tiles(config.atom))
    tile = fmt::format("TransposedTile<{}>", shape);
  if (config.is_interleaved())
    tile = fmt::format("PitchedTile<{}, {}, {}>", shape, layout.mn_major, transposes);
  return fmt::format("CopiedTile<{}, {}, {}>", tile, width, ragged);
}

/// The layout that the kernel reads. If that is a copy's, this appends the kernel that makes it.
OperandLayout prepare_operand(const Gemm& gemm, std::size_t number, const Planning& planning,
                              Scratch& scratch, Kernels& kernels) {
  OperandLayout given(gemm, number);
  if (given.is_packed() || !copy_pays(gemm, number)) return given;
  const std::optional<OperandLayout> copy = packed_copy(gemm, number, scratch);
  if (!copy) return given;
  kernels.push_back(emit_operand_copy(given.operand, copy->operand, planning));
  return *copy;
}

}  // namespace

Kernels emit_tiled(const Gemm& gemm, const TiledConfig& config, const Planning& planning,
                   Scratch& scratch) {
  Kernels kernels;
  const OperandLayout a = prepare_operand(gemm, 0, planning, scratch, kernels);
  const OperandLayout b = prepare_operand(gemm, 1, planning, scratch, kernels);
  const Epilogue epilogue(gemm, config.split_k, scratch);
  const std::int64_t width = epilogue.width_within(gemm.size(gemm.n));

  KernelWriter writer(planning, epilogue.fits_32_bits() && fits_32_bits(gemm.size(gemm.k)) &&
                                    fits_32_bits(config.work_tiles * config.threads()) &&
                                    a.addressing.fits_32_bits() && b.addressing.fits_32_bits());
  writer.spread_blocks();
  writer.mention(name_of(config.atom));
  writer.mention(short_name(gemm.dtype()));
  const DeviceTemplate warp_tile = warp_tile_of(config);
  writer.include(fmt::format("contract/{}", warp_tile.header));

  const ProblemSizes sizes{gemm.size(gemm.batch), gemm.size(gemm.m),        gemm.size(gemm.n),
                           gemm.size(gemm.k),     config.k_tiles_per_split, config.work_tiles};
  std::vector arguments = {sizes.write(writer).text()};
  for (const OperandLayout* layout : {&a, &b})
    arguments.push_back(layout->addressing.write(writer, layout->batch, layout->mn, layout->k));
  epilogue.write(writer, width, arguments);

  const std::string parameters =
      fmt::format("TiledConfig<{}, {}, {}, {}>", warp_tile.name,
                  tile_type(a, config.tile_m, config, planning.exact),
                  tile_type(b, config.tile_n, config, planning.exact),
                  join(Dims{config.warps_m, config.warps_n, config.warps_k, config.stages, width,
                            config.epilogue_passes(gemm.dtype())}));
  Geometry geometry = linear_geometry(config.work_tiles, config.threads());
  geometry.shared_bytes = static_cast<std::uint32_t>(config.shared_bytes(gemm.dtype()));
  const DeviceTemplate pipeline = pipeline_of(config);
  kernels.push_back(writer.finish(fmt::format("contract/{}", pipeline.header), "contract",
                                  fmt::format("{}, {}", parameters, pipeline.name), arguments,
                                  geometry));
  epilogue.append_reduction(kernels, planning, scratch);
  return kernels;
}

}  // namespace kiln::contraction
