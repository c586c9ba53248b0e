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

/// As in kernel_templates/kiln/contract/direct.h.
constexpr std::int64_t direct_block_threads = 128;

/// With this many outputs for each of its elements, a copy of a filter costs nothing beside the
/// narrow loads that it saves. A rule of thumb for an H100.
constexpr std::int64_t least_outputs_for_filter_copy = 64;
/// What a thread has registers for, of A's packs along k.
constexpr std::int64_t most_held_bytes = 256;

/// Of packs along the outputs' innermost axis. 16 bytes do for an operand that repeats there.
std::int64_t width_along_outputs(const Gemm& gemm, std::size_t number) {
  const Addressing addressing = gemm.addressing(number);
  return addressing.moves_along(gemm.kept - 1) ? addressing.width_along({gemm.kept - 1, gemm.kept})
                                               : widest_pack(gemm.dtype());
}

/// Of packs along k, where A repeats along the outputs' innermost axis, as a group's channels do.
/// No bit depends on it.
std::int64_t depth_of(const Gemm& gemm, const DirectConfig& config) {
  const Addressing a = gemm.addressing(0);
  const SlidingWindow& window = config.window;
  if (window.taps == 1 || config.split_k > 1 || config.k.begin == config.k.end ||
      a.moves_along(gemm.kept - 1))
    return 1;
  const std::int64_t span =
      (config.run - 1) * window.stride + (window.taps - 1) * window.dilation + 1;
  const std::int64_t depth =
      std::gcd(a.width_along({config.k.end - 1, config.k.end}), gemm.shape[config.k.end - 1]);
  return span * depth * bytes_per_element(gemm.dtype()) <= most_held_bytes ? depth : 1;
}

}  // namespace

Kernels emit_direct(Gemm gemm, const DirectConfig& config, const Planning& planning,
                    Scratch& scratch) {
  Kernels kernels;
  const SlidingWindow& window = config.window;
  const Epilogue epilogue(gemm, config.split_k, scratch);
  const std::size_t inner = gemm.kept - 1;
  std::int64_t width = 1;
  if (gemm.kept > 0 && window.axis != inner) {
    width = std::min(epilogue.width_within(gemm.shape[inner]), width_along_outputs(gemm, 0));
    GemmOperand& filter = gemm.operands[1];
    if (width_along_outputs(gemm, 1) < width &&
        gemm.output_elements() >=
            least_outputs_for_filter_copy * element_count(filter.tensor.shape)) {
      if (const std::optional<GemmOperand> laid = laid_along(filter, inner, scratch))
        kernels.push_back(emit_operand_copy(std::exchange(filter, *laid), *laid, planning));
    }
    width = std::min(width, width_along_outputs(gemm, 1));
  }

  Addressing a = gemm.addressing(0);
  Addressing b = gemm.addressing(1);
  const std::int64_t k = gemm.size(config.k);
  KernelWriter writer(
      planning, epilogue.fits_32_bits() && fits_32_bits(k) && a.fits_32_bits() && b.fits_32_bits());
  writer.mention(short_name(gemm.dtype()));
  const std::int64_t depth = depth_of(gemm, config);
  const std::string parameters =
      fmt::format("DirectConfig<{}, {}, {}, {}, {}>, {}", width, a.moves_along(inner),
                  b.moves_along(inner), gemm.operands[1].ragged && b.is_guarded(),
                  join(Dims{config.run, window.taps, window.stride, window.dilation,
                            ceil_div(config.unroll, depth), depth}),
                  config.interleaved);
  Dims unit = a.step(config.k.end);
  for (std::int64_t& part : unit) part /= window.dilation;

  // From here on, an index along the outputs' axes is a thread's.
  Dims threads(gemm.shape.begin(), gemm.shape.begin() + static_cast<std::ptrdiff_t>(gemm.kept));
  Dims numbering = row_major_strides(threads);
  const std::int64_t next_output = config.run > 1 ? numbering[window.axis] : 0;
  for (const auto& [axis, count] : {std::pair(inner, width), std::pair(window.axis, config.run)}) {
    if (count == 1) continue;
    threads[axis] /= count;
    numbering[axis] *= count;
    a.coarsen(axis, count);
    b.coarsen(axis, count);
  }
  const Typed first_output = writer.layout(runs_of(threads, numbering));
  const std::vector shape = {
      writer.extent(element_count(threads)).value,
      config.split_k == 1 ? "{1, 1, 0}" : writer.extent(config.split_k).value,
      writer.index(gemm.output_elements()),
      writer.index(k),
      writer.index(config.k_per_split),
      first_output.value,
      writer.index(next_output)};
  std::vector arguments = {
      fmt::format("DirectShape<{}, {}>{{{}}}", writer.index_type(), first_output.type, join(shape)),
      a.write(writer, {}, {0, gemm.kept}, config.k), Addressing::write_location(writer, unit),
      b.write(writer, {}, {0, gemm.kept}, config.k),
      Addressing::write_location(writer, b.step(config.k.end))};
  epilogue.write(writer, width, arguments);
  // Or NVIDIA's compiler saves registers by loading a window's elements one after another.
  if (window.taps > 1) writer.keep_resident(1);
  const std::int64_t blocks =
      ceil_div(config.split_k * element_count(threads), direct_block_threads);
  kernels.push_back(writer.finish("contract/direct", "contract_directly", parameters, arguments,
                                  linear_geometry(blocks, direct_block_threads)));
  epilogue.append_reduction(kernels, planning, scratch);
  return kernels;
}

}  // namespace kiln::contraction
