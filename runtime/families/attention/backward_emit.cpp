#include "runtime/families/attention/backward_emit.h"

#include <algorithm>

#include "runtime/core/dtype.h"
#include "runtime/core/layout.h"
#include "runtime/core/text.h"
#include "runtime/families/attention/heads.h"
#include "runtime/families/attention/score_writer.h"

namespace kiln::attention {
namespace {

class BackwardEmitter {
 public:
  BackwardEmitter(const AttentionBackward& call, Operands operands, const Shape& shape,
                  const BackwardConfig& config, const Planning& planning)
      : call_(call),
        operands_(std::move(operands)),
        shape_(shape),
        config_(config),
        planning_(planning),
        results_(operands_.outputs) {}

  Kernels run(Scratch& scratch) && {
    if (call_.pass == Pass::scores) return {emit_scores()};
    Kernels kernels;
    for (std::size_t i = 0; i < 4 && config_.is_persistent(); ++i)
      operands_.inputs[i] = for_tma(operands_.inputs[i], planning_, scratch, kernels);
    for (std::size_t i = 0; i < 2 && config_.splits > 1; ++i) {
      results_[i].shape[1] *= config_.splits;
      results_[i].view = scratch.allocate(compute_type(shape_.dtype), results_[i].shape);
    }
    kernels.push_back(config_.is_persistent() ? emit_persistent() : emit_tiled());
    for (std::size_t i = 0; i < 2 && config_.splits > 1; ++i)
      kernels.push_back(emit_sum_of_splits(results_[i], operands_.outputs[i]));
    return kernels;
  }

 private:
  using Pass = AttentionBackward::Pass;

  /// q and g, or k and v.
  const Placed& of_side(bool keys, std::size_t i) const {
    return operands_.inputs[keys ? 1 + i : 3 * i];
  }
  const Placed& resident(std::size_t i) const { return of_side(config_.holds_keys, i); }
  const Placed& streamed(std::size_t i) const { return of_side(!config_.holds_keys, i); }

  KernelWriter new_writer(std::int64_t blocks) const {
    KernelWriter writer(planning_, fit_32_bits(operands_.inputs) &&
                                       fit_32_bits(operands_.outputs) && fit_32_bits(results_) &&
                                       fits_32_bits(blocks * config_.threads()));
    if (call_.pass != Pass::scores) writer.mention(config_.holds_keys ? "keys" : "queries");
    writer.mention(name_of(config_.atom));
    writer.mention(short_name(shape_.dtype));
    if (config_.atom != Atom::fma && !config_.is_persistent())
      writer.include(fmt::format("contract/{}", name_of(config_.atom)));
    return writer;
  }

  Geometry geometry(std::int64_t blocks) const {
    Geometry geometry = linear_geometry(blocks, config_.threads());
    geometry.shared_bytes = static_cast<std::uint32_t>(config_.shared_bytes(call_, shape_));
    return geometry;
  }

  std::string write_problem(KernelWriter& writer) const {
    const std::vector fields = {
        write_shape(writer, shape_, config_), write_scoring(writer, call_.scores, operands_.inputs),
        write_derivative(writer, call_.scores, operands_.inputs),
        call_.pass == Pass::queries ? write_output(writer, results_[1])
                                    : write_input(writer, operands_.inputs[4])};
    return fmt::format("backward_problem({})", join(fields));
  }

  void write_results(KernelWriter& writer, std::vector<std::string>& arguments) const {
    for (const Placed& result : std::span(results_).first(config_.holds_keys ? 2 : 1)) {
      arguments.push_back(fmt::format("GradientOutput<{}, {}, {}>{{{}}}",
                                      short_name(result.view.dtype), writer.index_type(),
                                      pack_width(result), write_output(writer, result)));
    }
  }

  std::string_view side() const { return config_.holds_keys ? "KeySide" : "QuerySide"; }

  Kernel emit_persistent() const {
    const std::int64_t blocks = config_.work_tiles(shape_);
    KernelWriter writer = new_writer(blocks);
    writer.make_persistent();
    writer.leave_wait_to_template();
    const auto map = [&](const Placed& tensor, std::int64_t lines, bool of_keys) {
      return write_query_map(writer, tensor, lines, of_keys ? 1 : config_.packed);
    };
    std::vector arguments = {write_problem(writer),
                             map(resident(0), config_.rows, config_.holds_keys),
                             map(resident(1), config_.rows, config_.holds_keys),
                             map(streamed(0), config_.streamed, !config_.holds_keys),
                             map(streamed(1), config_.streamed, !config_.holds_keys)};
    write_results(writer, arguments);
    const std::string parameters =
        fmt::format("{}, PersistentBackwardConfig<{}, {}, {}>", side(), short_name(shape_.dtype),
                    join(Dims{config_.streamed, config_.columns(shape_.key_size),
                              config_.columns(shape_.value_size), config_.parts, config_.stages,
                              config_.resident_stages}),
                    shape_.has_lengths && !config_.holds_keys);
    return writer.finish("attention/backward_persistent", "attention_backward_persistent",
                         parameters, arguments, geometry(blocks));
  }

  std::string tiled_config() const {
    const auto tile = [&](const Placed& tensor, std::int64_t lines, bool along_k) {
      return row_tile(tensor, lines, config_.columns(tensor.shape[3]), along_k,
                      needs_k_major_tiles(config_.atom));
    };
    const std::vector tiles = {tile(resident(0), config_.rows, true),
                               tile(resident(1), config_.rows, true),
                               tile(streamed(0), config_.streamed, true),
                               tile(streamed(1), config_.streamed, true),
                               tile(streamed(0), config_.streamed, false),
                               tile(streamed(config_.holds_keys ? 1 : 0), config_.streamed, false)};
    // With more, AMD's compiler reads all of WMMA's operands first, and runs out of registers.
    const std::int64_t unrolled = config_.atom == Atom::wmma ? 16 : unrolled_terms(config_.atom);
    return fmt::format("TiledBackwardConfig<{}, {}, {}>", warp_tile_of(config_.atom), join(tiles),
                       join(Dims{config_.warps_m, config_.parts, config_.stages, unrolled}));
  }

  std::vector<std::string> write_tiled_inputs(KernelWriter& writer) const {
    return {write_problem(writer), write_input(writer, resident(0)),
            write_input(writer, resident(1)), write_input(writer, streamed(0)),
            write_input(writer, streamed(1))};
  }

  Kernel emit_tiled() const {
    const std::int64_t blocks = config_.work_tiles(shape_);
    KernelWriter writer = new_writer(blocks);
    writer.spread_blocks();
    std::vector arguments = write_tiled_inputs(writer);
    write_results(writer, arguments);
    return writer.finish("attention/backward_tiled", "attention_backward_tiled",
                         fmt::format("{}, {}", side(), tiled_config()), arguments,
                         geometry(blocks));
  }

  Kernel emit_scores() const {
    const Dims& stored = results_[0].shape;
    const std::int64_t blocks = stored[0] * stored[1] * ceil_div(shape_.queries, config_.rows) *
                                ceil_div(shape_.keys, config_.streamed);
    KernelWriter writer = new_writer(blocks);
    std::vector arguments = write_tiled_inputs(writer);
    write_results(writer, arguments);
    arguments.push_back(
        fmt::format("StoredScores<{}>{{{}}}", writer.index_type(),
                    join(std::vector{writer.small(shape_.batch), writer.small(stored[0]),
                                     writer.small(stored[1]), writer.index(blocks)})));
    return writer.finish("attention/backward_scores", "attention_backward_scores", tiled_config(),
                         arguments, geometry(blocks));
  }

  Kernel emit_sum_of_splits(const Placed& partial, const Placed& result) const {
    KernelWriter writer(planning_, fit_32_bits(results_) && fit_32_bits(operands_.outputs));
    writer.mention(short_name(shape_.dtype));
    const std::int64_t elements = element_count(result.shape);
    const std::vector arguments = {writer.index(elements),        writer.small(result.shape[1]),
                                   writer.small(config_.splits),  writer.small(result.shape[2]),
                                   writer.small(result.shape[3]), write_input(writer, partial),
                                   write_output(writer, result)};
    return writer.finish("attention/backward_keys", "attention_backward_sum", "", arguments,
                         thread_geometry(elements));
  }

  const AttentionBackward& call_;
  Operands operands_;
  const Shape& shape_;
  const BackwardConfig& config_;
  const Planning& planning_;
  /// What the main kernel writes: the outputs, or with splits their partial sums.
  std::vector<Placed> results_;
};

}  // namespace

Kernels emit(const AttentionBackward& call, Operands operands, const Shape& shape,
             const BackwardConfig& config, const Planning& planning, Scratch& scratch) {
  return BackwardEmitter(call, std::move(operands), shape, config, planning).run(scratch);
}

}  // namespace kiln::attention
