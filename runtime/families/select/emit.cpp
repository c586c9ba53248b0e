#include "runtime/families/select/emit.h"

#include "runtime/core/dtype.h"
#include "runtime/core/text.h"
#include "runtime/families/kernel_writer.h"

namespace kiln {

Kernel emit_select(const SelectRound& round, const SelectConfig& config, const Planning& planning) {
  KernelWriter writer(planning, round.narrow_indices);
  writer.mention(short_name(round.key()));
  const std::int64_t blocks = round.rows * config.segments;
  const std::vector fields = {writer.index(blocks), writer.extent(config.segments).value,
                              writer.index(round.length / config.segments),
                              writer.index(round.length % config.segments), writer.small(round.k)};
  const std::string parameters = fmt::format(
      "{}, {}, {}", config.threads, key_order(round.key(), round.selection.largest), config.count);
  std::vector arguments = {
      fmt::format("SelectRound<{}, {}>{{{}}}", parameters, writer.index_type(), join(fields)),
      sort_buffers(writer, round.from), sort_buffers(writer, round.to)};
  if (round.selection.sorted)
    arguments.insert(arguments.end(), {writer.small(config.room), writer.small(config.limit)});
  Geometry geometry = linear_geometry(blocks, config.threads);
  geometry.shared_bytes = static_cast<std::uint32_t>(config.shared_bytes);
  return writer.finish("select", round.selection.sorted ? "select_sorted" : "select_unsorted",
                       parameters, arguments, geometry);
}

}  // namespace kiln
