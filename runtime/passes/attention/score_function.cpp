#include "runtime/passes/attention/score_function.h"

#include <algorithm>
#include <cmath>

#include "runtime/core/dtype.h"
#include "runtime/core/layout.h"
#include "runtime/ops/formula/functors.h"
#include "runtime/passes/attention/places.h"
#include "runtime/passes/attention/softmax.h"
#include "runtime/passes/ir_names.h"
#include "runtime/passes/round.h"

namespace kiln::passes::scores {
namespace {

using ops::Expr;

/// A use's value, in each form that a reader might want. Those that none reads are dropped.
struct Forms {
  struct Scaled {
    Expr base;
    double scale;
  };

  /// In the dtype that it is computed in. An integer that fits may be an int32.
  Expr whole;
  /// As a product with a constant, which a later one, an addition or the exponential can take over.
  std::optional<Scaled> scaled{};
  /// For an integer: the same number in the scores' dtype, with no conversion for each score.
  std::optional<Expr> real{};
  /// Whether it has had no bias or fill but -inf. See ScoreFunction::factor.
  bool is_moderate = false;
};

class ScoreFunctionWriter {
 public:
  ScoreFunctionWriter(const Match& match, Rewrite& rewrite, DType dtype)
      : match_(match),
        uses_(match.formula.uses),
        rewrite_(rewrite),
        is_narrow_(is_half(dtype)),
        computed_(compute_type(dtype)),
        builder_(computed_),
        places_(builder_, match.space),
        is_strict_(find_strict()),
        forms_(uses_.size()) {}

  ScoreFunction run(std::vector<Expr>& inputs) && {
    for (std::size_t use = 0; use < uses_.size(); ++use) {
      if (match_.means[use] != Means::unneeded) forms_[use] = write(use);
    }
    const Forms& score = *forms_.back();
    ops::ScoreBuilder::Results results{score.whole};
    const auto [base, scale] = as_scaled(score);
    if (is_narrow_ && score.is_moderate && scale > 0) results = {base, base.constant(scale)};
    for (std::size_t bound = 0; bound < results.band.size(); ++bound)
      results.band.at(bound) = write_bound(bound);
    return builder_.finish(results, inputs);
  }

 private:
  const Node& node_of(std::size_t use) const { return rewrite_.from[uses_[use].value]; }
  Expr tensor(Value value) const { return {rewrite_.to, rewrite_.renamed[value]}; }

  /// The uses that must have the very bits that any other kernel would give them: those that one
  /// also computes, and those that lead to a jump, as the quotient does in floor(x / 3).
  std::vector<bool> find_strict() const {
    std::vector<bool> strict(uses_.size());
    for (std::size_t use = uses_.size(); use-- > 0;) {
      const Node& node = node_of(use);
      if (rewrite_.remains[uses_[use].value]) strict[use] = true;
      const bool is_users = node.is<Apply>() && functor_of(node).empty();
      for (std::size_t place = 0; place < uses_[use].operands.size(); ++place) {
        const std::size_t operand = uses_[use].operands[place];
        if (strict[use] || decides_by(node, place) ||
            (is_users && !match_.facts[operand].needs_product))
          strict[operand] = true;
      }
    }
    return strict;
  }

  static Forms::Scaled as_scaled(const Forms& forms) {
    return forms.scaled.value_or(Forms::Scaled{forms.whole, 1});
  }

  static Forms scaled_by(const Expr& base, double scale, bool is_moderate) {
    return {.whole = base * scale, .scaled = {{base, scale}}, .is_moderate = is_moderate};
  }

  /// The use, converted as a functor's operand is.
  Forms read(std::size_t use, DType type) const {
    const Forms& forms = *forms_[use];
    const DType dtype = compute_type(type);
    if (forms.whole.dtype() == dtype) return forms;
    return {forms.real && dtype == computed_ ? *forms.real : forms.whole.as(dtype)};
  }

  Expr constant(double value, DType dtype) {
    if (is_float(dtype)) return builder_.constant(value, compute_type(dtype));
    return builder_.constant(static_cast<std::int64_t>(value), dtype);
  }

  Forms write(std::size_t index) {
    const Use& use = uses_[index];
    const Node& node = node_of(index);
    const Facts& facts = match_.facts[index];
    const bool is_int32 = kind_of(node.dtype) == Kind::integer && facts.range.fits(DType::int32);
    const DType dtype = is_int32 ? DType::int32 : compute_type(node.dtype);
    if (match_.means[index] == Means::captured)
      return {places_.element(tensor(use.value), use.at, facts.axes).as(dtype)};
    if (const auto settled = match_.band.remnants[index].constant)
      return {constant(*settled, dtype)};
    if (facts.constant) return {constant(*facts.constant, dtype)};
    if (facts.is_position()) {
      return {.whole = places_.position(*facts.affine, dtype),
              .real = places_.position(*facts.affine, computed_)};
    }
    Forms forms = compute(index, dtype);
    if (rewrite_.rounded[use.value]) forms = {rounded(forms.whole, node.dtype)};
    forms.whole = forms.whole.as(dtype);
    return forms;
  }

  static Expr rounded(const Expr& value, DType dtype) {
    return Expr(value.graph(), value.graph().cast(value.value(), dtype)).as(compute_type(dtype));
  }

  Forms compute(std::size_t index, DType dtype) {
    const Use& use = uses_[index];
    const Node& node = node_of(index);
    if (index == match_.formula.product) {
      const Expr product = builder_.argument(ScoreFunction::product);
      if (match_.scale) return scaled_by(product, *match_.scale, true);
      return {.whole = product, .is_moderate = true};
    }
    if (const auto* number = node.as<Number>())
      return {Expr(builder_.graph(), builder_.graph().number(*number))};
    if (node.is<Iota>()) return {places_.results_of(source_map(rewrite_.from, use).value(), dtype)};
    if (node.is<Gather>()) return {look_up(use)};
    if (node.is_view()) return *forms_[use.operands[0]];
    if (const auto place = match_.band.remnants[index].operand)
      return read(use.operands[*place], node.dtype);
    const auto* cast = node.as<Cast>();
    if (cast == nullptr) return call(index);
    const Forms& operand = *forms_[use.operands[0]];
    if (cast->rounds && is_half(node.dtype)) {
      const bool is_exact = operand.real && match_.facts[use.operands[0]].range.fits(computed_);
      return {rounded(is_exact ? *operand.real : operand.whole, node.dtype)};
    }
    const bool stays_int32 =
        dtype == DType::int32 && match_.facts[use.operands[0]].range.fits(node.dtype);
    return read(use.operands[0], stays_int32 ? dtype : node.dtype);
  }

  Expr look_up(const Use& use) {
    const Node& node = rewrite_.from[use.value];
    const Dims& shape = rewrite_.from[node.operands[0]].shape;
    const std::size_t axis = node.as<Gather>()->axis;
    return places_.element(
        tensor(node.operands[0]), source_map(rewrite_.from, use).value(), ~Axes{0},
        {{read(use.operands[0], DType::int32).whole, shape[axis], row_major_strides(shape)[axis]}});
  }

  Forms call(std::size_t index) {
    const Node& node = node_of(index);
    const Apply& apply = *node.as<Apply>();
    const Facts& facts = match_.facts[index];
    const auto narrowed = [&](DType type) {
      return facts.suits_int32 && type != DType::boolean ? DType::int32 : compute_type(type);
    };
    std::vector<Forms> operands;
    std::vector<Expr> values;
    for (const std::size_t operand : uses_[index].operands) {
      operands.push_back(read(operand, narrowed(apply.types[values.size()])));
      values.push_back(operands.back().whole);
    }
    if (is_float(node.dtype) && !is_strict_[index]) {
      if (const std::optional<Forms> quick = quicker_call(index, operands)) return *quick;
    }
    const Expr whole = ops::mixed(apply.functor, narrowed(node.dtype), values);
    // These cost a float nothing.
    if (facts.suits_int32 && operands[0].real &&
        (functor_of(node) == "abs" || functor_of(node) == "negative"))
      return {.whole = whole, .real = operands[0].real->map(apply.functor)};
    return {whole};
  }

  /// A form with fewer instructions, which may round differently.
  std::optional<Forms> quicker_call(std::size_t index, const std::vector<Forms>& operands) {
    const std::string_view functor = functor_of(node_of(index));
    const auto facts_of = [&](std::size_t place) -> const Facts& {
      return match_.facts[uses_[index].operands[place]];
    };
    if (functor == "tanh") {
      const bool is_quick =
          is_narrow_ && facts_of(0).needs_product && operands[0].whole.dtype() == DType::float32;
      return Forms{.whole = operands[0].whole.map(is_quick ? ops::scoring("quick_tanh")
                                                           : ops::elementary("tanh")),
                   .is_moderate = true};
    }
    for (std::size_t side = 0; side < 2; ++side) {
      const std::size_t other = 1 - side;
      const bool divides = functor == "divide" && side == 0;
      if ((functor == "multiply" || divides) && facts_of(other).constant) {
        const auto [base, scale] = as_scaled(operands[side]);
        const double number = *facts_of(other).constant;
        const double both = divides ? scale / number : scale * number;
        if (std::isnormal(static_cast<float>(both)))
          return scaled_by(base, both, operands[side].is_moderate);
      } else if (divides && !facts_of(1).needs_product &&
                 (facts_of(1).axes & match_.space.axes_of(key)) == 0) {
        return Forms{operands[0].whole * operands[1].whole.map(ops::quotient("reciprocal"))};
      }
      if ((functor == "add" || functor == "subtract") && operands[side].scaled) {
        const auto [base, scale] = *operands[side].scaled;
        const bool subtracts = functor == "subtract";
        const Expr& term = operands[other].whole;
        return Forms{base.map(
            ops::arithmetic("multiply_add"),
            {subtracts && side == 1 ? -scale : scale, subtracts && side == 0 ? -term : term})};
      }
      if (functor == "where" && facts_of(1 + other).constant == -HUGE_VAL)
        return masked(operands, side);
    }
    return std::nullopt;
  }

  /// A `where` that keeps this one of its two values, or else gives -inf. A positive scale commutes
  /// with it.
  static Forms masked(const std::vector<Forms>& operands, std::size_t side) {
    const auto keep = [&](const Expr& value) {
      const Expr& fill = operands[2 - side].whole;
      return side == 0 ? operands[0].whole.choose(value, fill)
                       : operands[0].whole.choose(fill, value);
    };
    const Forms& kept = operands[1 + side];
    Forms forms{.whole = keep(kept.whole), .is_moderate = kept.is_moderate};
    if (kept.scaled && kept.scaled->scale > 0)
      forms.scaled = {keep(kept.scaled->base), kept.scaled->scale};
    return forms;
  }

  std::optional<Expr> write_bound(std::size_t bound) {
    // So that a length of 2^63 - 1, which bounds nothing, cannot wrap.
    constexpr std::int64_t far = std::int64_t{1} << 56;
    const bool is_lower = bound == ScoreFunction::start || bound == ScoreFunction::lowest;
    std::optional<Expr> tightest;
    for (const Affine& affine : match_.band.bounds.at(bound)) {
      Expr sum = builder_.constant(affine.first, DType::int64);
      for (const auto [use, is_subtracted] : affine.offsets) {
        const Expr offset = read(use, DType::int64).whole.map(ops::selection("clip"), {-far, far});
        sum = is_subtracted ? sum - offset : sum + offset;
      }
      tightest =
          tightest ? tightest->map(ops::selection(is_lower ? "maximum" : "minimum"), {sum}) : sum;
    }
    return tightest;
  }

  const Match& match_;
  const std::vector<Use>& uses_;
  Rewrite& rewrite_;
  /// Whether q, k and v have 16 bits.
  bool is_narrow_;
  DType computed_;
  ops::ScoreBuilder builder_;
  PlaceWriter places_;
  /// For each use.
  std::vector<bool> is_strict_;
  std::vector<std::optional<Forms>> forms_;
};

}  // namespace

ScoreFunction write_score_function(const Match& match, Rewrite& rewrite,
                                   std::vector<Expr>& inputs) {
  return ScoreFunctionWriter(match, rewrite, inputs[0].dtype()).run(inputs);
}

}  // namespace kiln::passes::scores
