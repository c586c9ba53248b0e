#include "runtime/families/sort/emit.h"

#include <algorithm>

#include "runtime/core/dtype.h"
#include "runtime/core/layout.h"
#include "runtime/core/text.h"
#include "runtime/families/kernel_writer.h"

namespace kiln {
namespace {

KernelWriter sort_writer(const SortProblem& problem, const Planning& planning) {
  KernelWriter writer(planning, problem.narrow_indices);
  writer.mention(short_name(problem.input.dtype));
  return writer;
}

/// Keys move as unsigned integers, which keeps their bits.
std::string key_bits(KernelWriter& writer, const View& keys) {
  return writer.pointer(keys, fmt::format("u{}", 8 * bytes_per_element(keys.dtype)));
}

/// The template arguments of a radix kernel whose positions have this type.
std::string radix_parameters(const SortProblem& problem, const SortConfig& config, DType position) {
  const std::size_t widest =
      std::max(size_of(problem.input.dtype), problem.result.positions ? size_of(position) : 0);
  return fmt::format("SortTile<{0}, {1}, {2}>, {3}, {1}", config.threads, config.count, widest,
                     key_order(problem.input.dtype, problem.descending));
}

std::string radix_pass(KernelWriter& writer, const SortProblem& problem, const SortConfig& config,
                       const RadixPass& pass) {
  const std::vector fields = {
      writer.index(problem.rows * config.tiles), writer.index(problem.length),
      writer.extent(config.tiles).value,
      writer.number({DType::int32, static_cast<std::uint64_t>(pass.shift)})};
  return fmt::format("SortPass<{}, {}>{{{}}}", config.threads * config.count, writer.index_type(),
                     join(fields));
}

}  // namespace

std::string sort_buffers(KernelWriter& writer, const SortBuffers& buffers) {
  const std::string keys = buffers.keys ? key_bits(writer, *buffers.keys) : "nullptr";
  return fmt::format("sorted({}, {})", keys,
                     buffers.positions ? writer.target(*buffers.positions) : "nullptr");
}

std::string key_order(DType key, bool descending) {
  return fmt::format("Order<{}, {}>", short_name(key), descending);
}

Kernel emit_sort_short_rows(const SortProblem& problem, const SortConfig& config,
                            const Planning& planning) {
  const std::int64_t rows_per_block = config.threads / problem.length;
  const std::int64_t blocks = ceil_div(problem.rows, rows_per_block);
  KernelWriter writer = sort_writer(problem, planning);
  return writer.finish(
      "sort", "sort_short_rows",
      fmt::format("{}, {}", config.threads, key_order(problem.input.dtype, problem.descending)),
      {writer.index(blocks), writer.index(problem.rows),
       "Extent<i32>" + writer.small_extent(problem.length, false), writer.small(rows_per_block),
       key_bits(writer, problem.input), sort_buffers(writer, problem.result)},
      linear_geometry(blocks, config.threads));
}

Kernel emit_sort_rows(const SortProblem& problem, const SortConfig& config,
                      const Planning& planning) {
  KernelWriter writer = sort_writer(problem, planning);
  return writer.finish(
      "sort", "sort_rows", radix_parameters(problem, config, DType::int32),
      {writer.index(problem.rows), writer.small(problem.length), writer.small(problem.bits),
       key_bits(writer, problem.input), sort_buffers(writer, problem.result)},
      linear_geometry(problem.rows, config.threads));
}

Kernel emit_count_digits(const SortProblem& problem, const SortConfig& config,
                         const RadixPass& pass, const Planning& planning) {
  KernelWriter writer = sort_writer(problem, planning);
  return writer.finish("sort", "count_digits",
                       radix_parameters(problem, config, problem.index_type()),
                       {radix_pass(writer, problem, config, pass),
                        key_bits(writer, pass.from.keys.value()), writer.target(pass.table)},
                       linear_geometry(problem.rows * config.tiles, config.threads));
}

Kernel emit_place_digits(const SortProblem& problem, const SortConfig& config,
                         const RadixPass& pass, const Planning& planning) {
  KernelWriter writer = sort_writer(problem, planning);
  return writer.finish("sort", "place_digits",
                       radix_parameters(problem, config, problem.index_type()),
                       {radix_pass(writer, problem, config, pass), writer.source(pass.table),
                        sort_buffers(writer, pass.from), sort_buffers(writer, pass.to)},
                       linear_geometry(problem.rows * config.tiles, config.threads));
}

}  // namespace kiln
