#include <algorithm>
#include <numeric>

#include "runtime/core/dtype.h"
#include "runtime/core/layout.h"
#include "runtime/core/text.h"
#include "runtime/families/contract/emit.h"
#include "runtime/families/contract/epilogue.h"
#include "runtime/families/contract/operand_layout.h"

namespace kiln::contraction {
namespace {

std::string tile_type(const OperandLayout& layout, std::int64_t tile_mn, const TiledConfig& config,
                      bool exact) {
  const std::vector<Addressing::Run> runs = layout.addressing.runs(layout.along_lines());
  std::int64_t width = layout.width;
  if (config.is_register_staged()) {
    // It loads only whole packs, and shifts only whole words.
    while (width > runs[0].extent) width /= 2;
    if (width * bytes_per_element(layout.addressing.data().dtype) < 4) width = 1;
  }
  const bool ragged = runs.size() == 1 && width > 1 && (!exact || runs[0].extent % width != 0);
  const std::string shape =
      fmt::format("{}, {}, {}", short_name(layout.addressing.data().dtype), tile_mn, config.tile_k);
  const std::string tile = layout.mn_major && needs_k_major_tiles(config.atom)
                               ? fmt::format("TransposedTile<{}>", shape)
                               : fmt::format("SharedTile<{}, {}>", shape, layout.mn_major);
  return fmt::format("CopiedTile<{}, {}, {}>", tile, width, ragged);
}

std::string write_tma_operand(KernelWriter& writer, const OperandLayout& layout, const Dims& shape,
                              std::int64_t tile_mn, std::int64_t tile_k) {
  // All the batch's axes become one, whose stride divides each of theirs.
  const View& data = layout.addressing.data();
  std::vector<Run> matrices = runs_of(shape, data.strides, layout.batch.begin, layout.batch.end);
  std::int64_t unit = 0;
  for (const Run& run : matrices) unit = std::gcd(unit, run.extent > 1 ? run.stride : 0);
  std::int64_t last = 0;
  for (Run& run : matrices) {
    run.stride = unit == 0 ? 0 : run.stride / unit;
    last += (run.extent - 1) * run.stride;
  }
  const Addressing::Run lines = layout.addressing.runs(layout.across_lines())[0];
  const std::int64_t bytes = bytes_per_element(data.dtype);
  const auto wide = [](std::int64_t value) { return static_cast<std::uint64_t>(value); };
  // The box is one panel of a SharedTile: 128 bytes of each of its lines.
  const TensorMap map{
      .rank = 3,
      .extents = {wide(layout.along_lines().size(shape)), wide(lines.extent), wide(last + 1)},
      .stride_bytes = {wide(bytes * lines.step[0]),
                       wide(bytes * (unit == 0 ? lines.step[0] : unit))},
      .box = {static_cast<std::uint32_t>(128 / bytes),
              static_cast<std::uint32_t>(layout.mn_major ? tile_k : tile_mn), 1}};
  const std::string name = writer.tensor_map(data, map);
  const Typed batch = writer.layout(matrices);
  return fmt::format("TmaOperand<{}>{{{}, {}}}", batch.type, name, batch.value);
}

/// The layout that the kernel reads. If that is a copy's, this appends the kernel that makes it.
OperandLayout prepare_operand(const Gemm& gemm, std::size_t number, const TiledConfig& config,
                              const Planning& planning, Scratch& scratch, Kernels& kernels) {
  OperandLayout given(gemm, number);
  // The producer needs packs, even where an address turns out to be misaligned.
  if (given.is_packed() || !(config.is_persistent() || copy_pays(gemm, number))) return given;
  const std::optional<OperandLayout> copy = packed_copy(gemm, number, scratch);
  if (!copy) return given;
  kernels.push_back(emit_operand_copy(given.operand, copy->operand, planning));
  return *copy;
}

}  // namespace

Kernels emit_tiled(const Gemm& gemm, const TiledConfig& config, const Planning& planning,
                   Scratch& scratch) {
  Kernels kernels;
  const OperandLayout a = prepare_operand(gemm, 0, config, planning, scratch, kernels);
  const OperandLayout b = prepare_operand(gemm, 1, config, planning, scratch, kernels);
  const Epilogue epilogue(gemm, config.split_k, scratch);
  const std::int64_t width = epilogue.width_within(gemm.size(gemm.n));

  KernelWriter writer(planning, epilogue.fits_32_bits() && fits_32_bits(gemm.size(gemm.k)) &&
                                    fits_32_bits(config.work_tiles * config.threads()) &&
                                    a.addressing.fits_32_bits() && b.addressing.fits_32_bits());
  writer.mention(name_of(config.atom));
  writer.mention(short_name(gemm.dtype()));
  if (config.atom != Atom::fma) writer.include(fmt::format("contract/{}", name_of(config.atom)));

  std::vector<std::string> sizes;
  for (const std::int64_t size : {gemm.size(gemm.batch), gemm.size(gemm.m), gemm.size(gemm.n),
                                  gemm.size(gemm.k), config.k_tiles_per_split, config.work_tiles})
    sizes.push_back(writer.index(size));
  const auto write_operand = [&](const OperandLayout& layout, std::int64_t tile_mn) {
    return config.is_persistent() && layout.suits_tma()
               ? write_tma_operand(writer, layout, gemm.shape, tile_mn, config.tile_k)
               : layout.addressing.write(writer, layout.batch, layout.mn, layout.k);
  };
  std::vector arguments = {fmt::format("ProblemShape<{}>{{{}}}", writer.index_type(), join(sizes)),
                           write_operand(a, config.tile_m), write_operand(b, config.tile_n)};
  epilogue.write(writer, width, arguments);

  const std::string parameters =
      fmt::format("TiledConfig<{}, {}, {}, {}>", warp_tile_of(config.atom),
                  tile_type(a, config.tile_m, config, planning.exact),
                  tile_type(b, config.tile_n, config, planning.exact),
                  join(Dims{config.warps_m, config.warps_n, config.warps_k, config.stages, width,
                            config.epilogue_passes(gemm.dtype())}));
  Geometry geometry = linear_geometry(config.work_tiles, config.threads());
  geometry.shared_bytes = static_cast<std::uint32_t>(config.shared_bytes(gemm.dtype()));
  if (config.is_persistent()) {
    writer.make_persistent();
    kernels.push_back(writer.finish("contract/persistent", "contract_persistent", parameters,
                                    arguments, geometry));
  } else {
    const bool staged = config.is_register_staged();
    kernels.push_back(writer.finish(
        staged ? "contract/register_staged" : "contract/multistage", "contract",
        parameters + (staged ? ", RegisterStaged" : ", Multistage"), arguments, geometry));
  }
  epilogue.append_reduction(kernels, planning, scratch);
  return kernels;
}

}  // namespace kiln::contraction
