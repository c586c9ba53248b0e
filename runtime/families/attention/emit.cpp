#include "runtime/families/attention/emit.h"

#include <algorithm>
#include <optional>

#include "runtime/core/dtype.h"
#include "runtime/core/layout.h"
#include "runtime/core/text.h"
#include "runtime/families/attention/heads.h"
#include "runtime/families/attention/score_writer.h"

namespace kiln::attention {
namespace {

/// How many one thread of the merge reads at once.
constexpr std::int64_t splits_for_thread = 8;

class Emitter {
 public:
  Emitter(const Attention& call, Operands operands, const Shape& shape, const Config& config,
          const Planning& planning)
      : call_(call),
        operands_(std::move(operands)),
        shape_(shape),
        config_(config),
        planning_(planning) {}

  Kernels run(Scratch& scratch) && {
    Kernels kernels;
    if (config_.is_persistent()) {
      for (Placed& tensor : std::span(operands_.inputs).first(3))
        tensor = for_tma(tensor, planning_, scratch, kernels);
      if (const auto dense = find_dense_load(call_.scores, operands_))
        staged_ = for_staging(*dense, planning_, scratch, kernels);
    }
    if (config_.splits > 1) {
      for (const std::int64_t columns : {padded_size(), std::int64_t{2}}) {
        const Dims shape = {shape_.batch, shape_.heads, shape_.queries, config_.splits * columns};
        partial_.push_back({shape, scratch.allocate(compute_type(shape_.dtype), shape)});
      }
    }
    kernels.push_back(config_.is_persistent() ? emit_persistent() : emit_tiled());
    if (config_.splits > 1) kernels.push_back(emit_merge());
    return kernels;
  }

 private:
  const Placed& q() const { return operands_.inputs[0]; }
  const Placed& k() const { return operands_.inputs[1]; }
  const Placed& v() const { return operands_.inputs[2]; }
  const Placed& out() const { return operands_.outputs[0]; }
  std::int64_t padded_size() const { return round_up(shape_.value_size, 2); }

  KernelWriter new_writer() const {
    KernelWriter writer(
        planning_, fit_32_bits(operands_.inputs) && fit_32_bits(operands_.outputs) &&
                       fit_32_bits(partial_) && (!staged_ || fit_32_bits({&staged_->tensor, 1})) &&
                       fits_32_bits(config_.work_tiles(shape_) * config_.threads()));
    writer.mention(name_of(config_.atom));
    writer.mention(short_name(shape_.dtype));
    return writer;
  }

  Geometry geometry() const {
    Geometry geometry = linear_geometry(config_.work_tiles(shape_), config_.threads());
    geometry.shared_bytes = static_cast<std::uint32_t>(config_.shared_bytes(shape_));
    return geometry;
  }

  std::string write_final(KernelWriter& writer, std::int64_t width) const {
    return fmt::format("AttentionOutput<{}, {}, {}, {}>{{{}}}", short_name(shape_.dtype),
                       writer.index_type(), width, call_.empty_rows_are_nan,
                       write_output(writer, out()));
  }

  std::string write_partial(KernelWriter& writer) const {
    const std::vector fields = {write_output(writer, partial_[0]),
                                write_output(writer, partial_[1]), writer.small(padded_size())};
    return fmt::format("PartialSums<{}, {}>{{{}}}", short_name(compute_type(shape_.dtype)),
                       writer.index_type(), join(fields));
  }

  std::string write_destination(KernelWriter& writer) const {
    return partial_.empty() ? write_final(writer, pack_width(out())) : write_partial(writer);
  }

  Typed write_staged(KernelWriter& writer) const {
    if (!staged_) return {"NoStagedTensor", "{}"};
    return {fmt::format("StagedTensor<{}, {}, {}, {}>", stored_name(staged_->tensor.view.dtype),
                        writer.index_type(), config_.keys, pack_width(staged_->tensor)),
            "{" + write_input(writer, staged_->tensor) + "}"};
  }

  Kernel emit_persistent() const {
    KernelWriter writer = new_writer();
    writer.make_persistent();
    writer.leave_wait_to_template();
    const Typed stager = write_staged(writer);
    const std::vector arguments = {write_shape(writer, shape_, config_),
                                   write_scoring(writer, call_.scores, operands_.inputs, staged_),
                                   write_query_map(writer, q(), config_.rows, config_.packed),
                                   write_key_map(writer, k(), config_.keys),
                                   write_key_map(writer, v(), config_.keys),
                                   stager.value,
                                   write_destination(writer)};
    const std::string parameters = fmt::format(
        "PersistentAttentionConfig<{}, {}, {}, {}, {}>", short_name(shape_.dtype),
        join(Dims{config_.warps_m, config_.keys, config_.columns(shape_.key_size),
                  config_.columns(shape_.value_size), config_.stages, config_.query_stages}),
        config_.holds_q, shape_.has_lengths, stager.type);
    return writer.finish("attention/persistent", "attention_persistent", parameters, arguments,
                         geometry());
  }

  Kernel emit_tiled() const {
    KernelWriter writer = new_writer();
    writer.keep_resident(config_.resident_blocks);
    writer.leave_wait_to_template();
    if (!config_.streams()) writer.spread_blocks();
    if (config_.atom != Atom::fma)
      writer.include(fmt::format("contract/{}", name_of(config_.atom)));
    const std::vector arguments = {write_shape(writer, shape_, config_),
                                   write_scoring(writer, call_.scores, operands_.inputs),
                                   write_input(writer, q()),
                                   write_input(writer, k()),
                                   write_input(writer, v()),
                                   write_destination(writer)};
    const auto tile = [&](const Placed& tensor, std::int64_t lines, bool along_k) {
      return row_tile(tensor, lines, config_.columns(tensor.shape[3]), along_k,
                      needs_k_major_tiles(config_.atom));
    };
    const std::int64_t unrolled = unrolled_terms(config_.atom);
    const std::string parameters =
        fmt::format("TiledAttentionConfig<{}, {}, {}, {}, {}>", warp_tile_of(config_.atom),
                    tile(q(), config_.rows, true), tile(k(), config_.keys, true),
                    tile(v(), config_.keys, false),
                    join(Dims{config_.warps_m, config_.slices, config_.stages, unrolled}));
    // A band's bounds may be in memory, and so are not known before the wait.
    const bool prefetches = planning_.target.dependent_launch && config_.streams() &&
                            std::ranges::none_of(call_.scores.band, [](const auto& bound) {
                              return bound.has_value();
                            });
    return writer.finish("attention/tiled", "attention_tiled",
                         fmt::format("{}, {}", parameters, prefetches), arguments, geometry());
  }

  Kernel emit_merge() const {
    KernelWriter writer = new_writer();
    const std::int64_t elements = element_count(out().shape);
    const std::vector arguments = {write_shape(writer, shape_, config_), writer.index(elements),
                                   write_partial(writer), write_final(writer, 1)};
    const std::int64_t splits = power_of_two_above(config_.splits);
    const std::int64_t at_once = std::min(splits, splits_for_thread);
    const std::int64_t lanes = std::min<std::int64_t>(splits / at_once, 32);
    return writer.finish("attention/results", "attention_merge",
                         fmt::format("{}, {}, {}", lanes, at_once, call_.scores.factor.has_value()),
                         arguments, thread_geometry(elements * lanes));
  }

  const Attention& call_;
  Operands operands_;
  const Shape& shape_;
  const Config& config_;
  const Planning& planning_;
  /// With split keys: the sums, and the totals.
  std::vector<Placed> partial_;
  std::optional<DenseLoad> staged_;
};

}  // namespace

Kernels emit(const Attention& call, Operands operands, const Shape& shape, const Config& config,
             const Planning& planning, Scratch& scratch) {
  return Emitter(call, std::move(operands), shape, config, planning).run(scratch);
}

}  // namespace kiln::attention
