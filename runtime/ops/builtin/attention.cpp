// Scaled dot-product attention, and its gradient.

#include <cmath>
#include <limits>
#include <tuple>

#include "runtime/core/dtype.h"
#include "runtime/core/error.h"
#include "runtime/core/layout.h"
#include "runtime/ops/formula/functors.h"
#include "runtime/ops/formula/score_builder.h"
#include "runtime/ops/formula/typing.h"
#include "runtime/ops/gradient.h"
#include "runtime/ops/rows.h"
#include "runtime/ops/table.h"

namespace kiln::ops {
namespace {

/// A call's inputs, checked. q, k and v have one dtype.
struct AttentionInputs {
  explicit AttentionInputs(Call& call)
      : q(promoted(call, 0)), k(promoted(call, 1)), v(promoted(call, 2)) {
    check_shapes();
    for (std::size_t i = 3; i < call.arguments.size(); ++i) add_optional(call.input(i), i);
  }

  std::int64_t batch() const { return q.shape()[0]; }
  std::int64_t heads() const { return q.shape()[1]; }
  std::int64_t queries() const { return q.shape()[2]; }
  std::int64_t head_size() const { return q.shape()[3]; }
  std::int64_t keys() const { return k.shape()[2]; }
  Dims scores_shape() const { return {batch(), heads(), queries(), keys()}; }
  Dims result_shape() const { return {batch(), heads(), queries(), v.shape()[3]}; }

  /// q, k and v for a kernel, which takes no d of 0. Products of no elements are 0.
  std::vector<Expr> operands() const {
    const auto widened = [&](const Expr& x) {
      return head_size() > 0 ? x
                             : x.constant(0).broadcast({batch(), x.shape()[1], x.shape()[2], 1});
    };
    return {widened(q), widened(k), v};
  }

  Expr q, k, v;
  std::optional<Expr> mask, bias, lengths;
  std::size_t bias_argument = 0;

 private:
  static Expr promoted(Call& call, std::size_t argument) {
    const Expr input = call.input(argument);
    if (!is_float(input.dtype()))
      reject("q, k and v must be floats, not {}", name_of(input.dtype()));
    return input.as(call.floating_type(3));
  }

  void check_shapes() const {
    const auto refuse = [&](std::string_view rule) {
      reject("q is {}, k is {} and v is {}, but {}", to_string(q.shape()), to_string(k.shape()),
             to_string(v.shape()), rule);
    };
    if (q.shape().size() != 4 || k.shape().size() != 4 || v.shape().size() != 4)
      refuse("each must be [batch, heads, positions, d]");
    if (k.shape()[0] != batch() || v.shape()[0] != batch()) refuse("they must have one batch");
    if (k.shape()[3] != head_size()) refuse("q and k must have one d");
    if (v.shape()[1] != k.shape()[1] || v.shape()[2] != keys())
      refuse("k and v must have the same heads and keys");
    if (k.shape()[1] == 0 ? heads() > 0 : heads() % k.shape()[1] != 0)
      refuse("the key heads must divide the heads");
    if (const std::int64_t d = std::max(head_size(), v.shape()[3]); d > Attention::most_head_size)
      fail(ErrorKind::limit, "a d of {} is past the limit of {}", d, Attention::most_head_size);
    if (std::max({batch(), keys(), heads() * queries()}) > Attention::most_extent) {
      fail(ErrorKind::limit,
           "the scores are {}, and the batch, the keys, and heads x queries have a limit of {}",
           to_string(scores_shape()), Attention::most_extent);
    }
  }

  void add_optional(const Expr& input, std::size_t argument) {
    const bool is_mask = input.dtype() == DType::boolean;
    const bool is_lengths = !is_mask && !is_float(input.dtype());
    std::optional<Expr>& place = is_mask ? mask : is_lengths ? lengths : bias;
    const std::string_view name = is_mask ? "mask" : is_lengths ? "tensor of lengths" : "bias";
    if (place) reject("it takes one {}, and was given two", name);
    place = input;
    if (&place == &bias) bias_argument = argument;
    const Dims whole = is_lengths ? Dims{batch()} : scores_shape();
    const Dims& own = input.shape();
    const auto fits = [](std::int64_t extent, std::int64_t to) {
      return extent == 1 || extent == to;
    };
    if (own.size() > whole.size() || !std::equal(own.rbegin(), own.rend(), whole.rbegin(), fits))
      reject("the {} is {}, which does not broadcast to {}", name, to_string(own),
             to_string(whole));
  }
};

double scale_of(const Call& call, const AttentionInputs& inputs) {
  if (!call.has("scale"))
    return 1 / std::sqrt(static_cast<double>(std::max<std::int64_t>(inputs.head_size(), 1)));
  require(std::isfinite(call.real("scale")), "a finite scale");
  return call.real("scale");
}

/// The score, the factor where there can be one, and the derivative.
ScoreBuilder::Results write_score(const Call& call, const AttentionInputs& inputs,
                                  ScoreBuilder& builder) {
  const bool is_narrow = is_half(inputs.q.dtype());
  Expr score = builder.argument(ScoreFunction::product);
  double factor = scale_of(call, inputs);
  ScoreBuilder::Results results{.score = score, .gain = score.constant(factor)};
  if (call.has("softcap")) {
    const double cap = call.real("softcap");
    require(cap > 0 && std::isfinite(cap), "a finite softcap above 0");
    score = (score * (factor / cap)).map(is_narrow ? scoring("quick_tanh") : elementary("tanh"));
    results.slope = (-score).map(arithmetic("multiply_add"), {score, 1});
    factor = cap;
  }
  const bool defers_factor =
      is_narrow && !inputs.bias && std::isnormal(static_cast<float>(factor)) && factor > 0;
  if (inputs.bias) {
    score = score.map(arithmetic("multiply_add"), {factor, builder.element(*inputs.bias)});
  } else if (!defers_factor) {
    score = score * factor;
  }
  if (inputs.mask)
    score = builder.element(*inputs.mask).choose(score, -std::numeric_limits<double>::infinity());
  results.score = score;
  if (defers_factor) results.factor = score.constant(factor);
  return results;
}

void write_band(const Call& call, const AttentionInputs& inputs, ScoreBuilder& builder,
                ScoreBuilder::Results& results) {
  Expr end = builder.constant(inputs.keys(), DType::int64);
  if (inputs.lengths) {
    const Expr length = builder.element(inputs.lengths->reshape({inputs.lengths->size(), 1, 1, 1}));
    end = checked("check_length", DType::int64, {length.as(DType::int64), end});
    results.band[ScoreFunction::end] = end;
  }
  const Expr diagonal = end - inputs.queries();
  if (call.flag("causal")) results.band[ScoreFunction::highest] = diagonal;
  if (!call.has("window")) return;
  require(call.integer("window") > 0, "a window of 1 or more");
  const std::int64_t window = std::min(call.integer("window"), inputs.keys());
  if (call.flag("causal")) {
    results.band[ScoreFunction::lowest] = diagonal - (window - 1);
  } else {
    results.band[ScoreFunction::start] = end - window;
  }
}

/// Many models repeat each key head for its group of queries: they broadcast along a new axis, and
/// reshape that away. No strides can express the result, so it would be copied.
std::optional<Expr> without_repeated_heads(const Expr& x) {
  const ir::Node& merged = x.graph()[x.value()];
  if (!merged.is<ir::Reshape>()) return std::nullopt;
  const Expr spread(x.graph(), merged.operands[0]);
  const auto* view = x.graph()[spread.value()].as<ir::Restride>();
  if (view == nullptr || spread.shape().size() != 5 || view->axes[2].step != 0 || x.size() == 0)
    return std::nullopt;
  const Dims& from = spread.shape();
  if (x.shape() != Dims{from[0], from[1] * from[2], from[3], from[4]}) return std::nullopt;
  return spread.slice(2, 0, 1).reshape({from[0], from[1], from[3], from[4]});
}

/// A few queries take as long as reading k and v, most of which a static cache's mask may hide. So
/// the band ends after the last key that the mask shows. Layers with one mask share that reduction.
void end_band_with_mask(const AttentionInputs& inputs, ScoreBuilder& builder,
                        ScoreBuilder::Results& results) {
  constexpr std::int64_t few_queries = 8;
  // An H100 reads so much in about three times what the reduction adds.
  constexpr std::int64_t least_cache_bytes = 16 << 20;
  const std::int64_t bytes =
      (inputs.k.size() + inputs.v.size()) * bytes_per_element(inputs.k.dtype());
  if (!inputs.mask || inputs.queries() > few_queries || bytes < least_cache_bytes) return;
  Dims shape = inputs.mask->shape();
  shape.insert(shape.begin(), 4 - shape.size(), 1);
  if (shape[1] > 1 || shape[3] == 1 || inputs.mask->size() == 0) return;

  const Expr mask = inputs.mask->reshape(shape);
  const Expr ends = mask.choose(Expr::index_along(mask.graph(), shape, 3) + 1, 0);
  const Expr last = builder.element(Rows(ends, {1, 2, 3}).reduce("Max", ends, 0));
  std::optional<Expr>& end = results.band[ScoreFunction::end];
  end = end ? end->map(selection("minimum"), {last}) : last;
}

Values lower_attention(Call& call) {
  AttentionInputs inputs(call);
  const std::optional<Expr> k = without_repeated_heads(inputs.k);
  const std::optional<Expr> v = without_repeated_heads(inputs.v);
  if (k && v && k->shape()[1] == v->shape()[1]) std::tie(inputs.k, inputs.v) = std::pair(*k, *v);
  const DType dtype = inputs.q.dtype();
  ScoreBuilder builder(compute_type(dtype));
  ScoreBuilder::Results results = write_score(call, inputs, builder);
  write_band(call, inputs, builder, results);
  if (inputs.keys() == 0) return {inputs.q.constant(0).broadcast(inputs.result_shape()).value()};

  end_band_with_mask(inputs, builder, results);
  results.gain = results.slope = std::nullopt;
  std::vector operands = inputs.operands();
  const Attention attention{builder.finish(results, operands)};
  return values_of(run(attention, operands, {{dtype, inputs.result_shape()}}));
}

/// The kernel sums over the batch and the heads that share a bias, but keeps enough apart to give
/// many blocks work. Those, and any other axes, are summed afterwards.
TensorSpec stored_for_bias(const AttentionInputs& inputs) {
  constexpr std::int64_t enough_elements = 1 << 21;
  Dims own = inputs.bias->shape();
  own.insert(own.begin(), 4 - own.size(), 1);
  Dims stored = {own[0], own[1], inputs.queries(), inputs.keys()};
  for (std::size_t axis = 0; axis < 2; ++axis) {
    stored[axis] = std::min(stored[axis] * ceil_div(enough_elements, element_count(stored)),
                            inputs.q.shape()[axis]);
  }
  return {stored == own ? inputs.bias->dtype() : compute_type(inputs.q.dtype()), stored};
}

/// Each pass is a node of its own, so that one whose results nobody reads is dropped.
std::vector<Expr> attention_gradient(Backward& b) {
  using enum AttentionBackward::Pass;
  AttentionInputs inputs(b.call);
  const DType dtype = result_type(b.call.graph, {b.stored_g.value(), inputs.q.value()});
  for (Expr* each : {&inputs.q, &inputs.k, &inputs.v}) *each = each->as(dtype);
  std::vector gradients(b.call.arguments.size(), inputs.q.constant(0));
  if (inputs.keys() == 0 || b.g.size() == 0) return gradients;

  ScoreBuilder builder(compute_type(dtype));
  ScoreBuilder::Results results = write_score(b.call, inputs, builder);
  write_band(b.call, inputs, builder, results);
  std::vector operands = inputs.operands();
  operands.push_back(b.stored_g.as(dtype));
  const auto like = [&](std::size_t i) { return TensorSpec{dtype, operands[i].shape()}; };
  const AttentionBackward first{queries, builder.finish(results, operands)};
  const Dims rows = {inputs.batch(), inputs.heads(), inputs.queries(), first.statistics_size()};
  const std::vector of_queries = run(first, operands, {like(0), {compute_type(dtype), rows}});
  operands.insert(operands.begin() + 4, of_queries[1]);
  const std::vector of_keys =
      run(AttentionBackward{keys, first.scores}, operands, {like(1), like(2)});
  if (inputs.head_size() > 0) {
    gradients[0] = of_queries[0];
    gradients[1] = of_keys[0];
  }
  gradients[2] = of_keys[1];
  if (inputs.bias) {
    gradients[inputs.bias_argument] =
        run(AttentionBackward{scores, first.scores}, operands, {stored_for_bias(inputs)})[0];
  }
  return gradients;
}

}  // namespace

void add_attention_rows(Table& table) {
  using namespace samples;
  constexpr Sized positions(2048, 19);
  constexpr SampleInput queries = normal({Sized(4, 2), Sized(32, 4), positions, Sized(128, 16)});
  constexpr SampleInput keys = normal({Sized(4, 2), Sized(8, 2), positions, Sized(128, 16)});
  constexpr ErrorBound weighted(1, "plus the weights' error times the terms' size");
  table.group = Group::contractions;
  // clang-format off
  table.add("attention", "softmax(scale * q k' + bias) v for each head, over the keys that a query may see. The inputs after v come in any order",
            {"q", "k", "v", "mask?", "bias?", "lengths?"},
            {{"causal", Type::flag, false}, {"scale", Type::number}, {"window", Type::integer}, {"softcap", Type::number}}, lower_attention)
      .takes(Accepts::floats).error(weighted).backward({attention_gradient}, weighted).sample({queries, keys, keys});
  // clang-format on
}

}  // namespace kiln::ops
