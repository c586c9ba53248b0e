#include "runtime/passes/attention/match.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "runtime/core/dtype.h"
#include "runtime/core/layout.h"
#include "runtime/passes/attention/softmax.h"
#include "runtime/passes/attention/worth.h"
#include "runtime/passes/ir_names.h"

namespace kiln::passes::scores {
namespace {

/// Of the products that a formula reads, how many are tried as its scores.
constexpr std::size_t most_products = 4;

bool is_within_limits(const Match& match) {
  const auto& extents = match.space.extents;
  return std::max(match.factors[0].along.size(), match.factors[2].along.size()) <=
             Attention::most_head_size &&
         std::max({extents[batch], extents[head] * extents[query], extents[key]}) <=
             Attention::most_extent;
}

class Matcher {
 public:
  Matcher(const Program& program, Value second, const std::vector<std::size_t>& readers)
      : program_(program), graph_(program.graph), second_(graph_[second]), readers_(readers) {}

  /// With the weights as this operand of the second product.
  std::optional<Match> run(std::size_t weights) const {
    const std::optional<Mixing> mixing = as_mixing(graph_, second_, weights);
    if (!mixing || mixing->space.back() == 1) return std::nullopt;
    std::optional<Softmax> softmax =
        match_softmax(graph_, second_.operands[weights], mixing->weights, mixing->space.back());
    if (!softmax || !owns_a_product(second_.operands[weights])) return std::nullopt;

    Match common;
    common.result = mixing->result;
    common.nodes = softmax->nodes;
    common.space.shape = mixing->space;
    std::erase(common.space.shape, 1);
    common.space.extents[key] = mixing->space.back();
    common.factors[2] = mixing->v;
    if (!common.space.admit(softmax->at)) return std::nullopt;
    common.formula.uses = trace_formula(graph_, softmax->scores, softmax->at, common.space);
    // A score function has no float8, whose casts would also turn a mask's infinities into numbers.
    const auto is_narrow = [&](const Use& use) { return is_float8(graph_[use.value].dtype); };
    if (std::ranges::any_of(common.formula.uses, is_narrow)) return std::nullopt;

    std::size_t tried = 0;
    for (std::size_t use = 0; use < common.formula.uses.size() && tried < most_products; ++use) {
      const Node& node = graph_[common.formula.uses[use].value];
      if (!node.is<Contract>() || element_count(node.shape) != softmax->at.size()) continue;
      ++tried;
      Match match = common;
      match.formula.product = use;
      const bool has_tf32 = second_.dtype == DType::float32 &&
                            (second_.as<Contract>()->tf32 || node.as<Contract>()->tf32);
      if (find_factors(match, *mixing) && plan_scores(match, second_.operands[weights]) &&
          is_worth_fusing(match, second_.dtype, has_tf32))
        return match;
    }
    return std::nullopt;
  }

 private:
  /// Whether some product is read only on the way to the weights. No two such walks meet, so a
  /// graph whose softmaxes are no attention's pays for no trace.
  bool owns_a_product(Value weights) const {
    std::map<Value, std::size_t> reads;
    for (std::vector<Value> pending = {weights}; !pending.empty();) {
      const Value value = pending.back();
      pending.pop_back();
      if (++reads[value] != readers_[value]) continue;
      const Node& node = graph_[value];
      if (node.is<Contract>()) return true;
      pending.insert(pending.end(), node.operands.begin(), node.operands.end());
    }
    return false;
  }

  bool find_factors(Match& match, const Mixing& mixing) const {
    Space& space = match.space;
    const Use& first = match.formula.uses[match.formula.product];
    const auto scoring = as_scoring(graph_, graph_[first.value], first.at, space);
    if (!scoring) return false;
    std::ranges::copy(*scoring, match.factors.begin());

    // Where the formula splits the rows, the outer parts are heads that share their keys.
    const Axes rows = space.between(space.extents[key], space.extents[key] * mixing.rows);
    space.extents[query] = space.size_of(std::bit_floor(rows));
    if ((space.axes_of(match.factors[1].first) & space.axes_of(query)) != 0) return false;

    for (Factor& factor : std::span(match.factors).first(2)) {
      unscale(match, factor);
      if (graph_[factor.value].dtype != second_.dtype) return false;
    }
    follow_views(program_, match.factors[2], space);
    match.group = divide_into_heads(match.factors, mixing.space[0] > 1, space);
    return is_within_limits(match);
  }

  /// Moves q or k down through views, a widening from v's dtype, and a constant scale, which would
  /// otherwise take a kernel and a copy.
  void unscale(Match& match, Factor& factor) const {
    const auto is_private = [&](Value value) { return readers_[value] == 1; };
    std::vector<Value> passed;
    while (passed.size() < longest_walk) {
      std::ranges::copy(follow_views(program_, factor, match.space), std::back_inserter(passed));
      const Node& node = graph_[passed.emplace_back(factor.value)];
      if (node.is<Cast>() && node.dtype == DType::float32 && is_half(second_.dtype) &&
          graph_[node.operands[0]].dtype == second_.dtype) {
        factor.value = node.operands[0];
        continue;
      }
      const bool divides = functor_of(node) == "divide";
      if ((!divides && functor_of(node) != "multiply") || !std::ranges::all_of(passed, is_private))
        return;
      const std::size_t side = divides || constant_of(graph_, node.operands[1]) ? 0 : 1;
      const double number = constant_of(graph_, node.operands[1 - side]).value_or(0);
      const double scale = match.scale.value_or(1) * (divides ? 1 / number : number);
      if (!std::isnormal(static_cast<float>(scale)) ||
          graph_[node.operands[side]].dtype != node.dtype)
        return;
      match.scale = scale;
      match.nodes.insert(match.nodes.end(), passed.begin(), passed.end());
      factor.value = node.operands[side];
    }
  }

  bool plan_scores(Match& match, Value weights) const {
    const std::vector<Use>& uses = match.formula.uses;
    match.facts = find_facts(graph_, match.formula, match.space);
    for (std::size_t use = 0; use < uses.size(); ++use) {
      const bool repeats = use > 0 && uses[use - 1].value == uses[use].value;
      // As in s + transpose(s), which needs another score than its own.
      if (repeats && (match.facts[use].needs_product || match.facts[use - 1].needs_product))
        return false;
      if (match.facts[use].needs_product) match.nodes.push_back(uses[use].value);
    }
    std::ranges::sort(match.nodes);
    match.nodes.erase(std::unique(match.nodes.begin(), match.nodes.end()), match.nodes.end());
    if (has_other_readers(match.nodes, weights)) return false;

    match.band = find_band(graph_, match.formula, match.facts);
    auto means = choose_captures(graph_, match.formula, match.space, match.facts, match.band);
    if (means) match.means = std::move(*means);
    return means.has_value();
  }

  bool has_other_readers(const std::vector<Value>& nodes, Value weights) const {
    std::map<Value, std::size_t> reads = {{weights, 1}};
    for (const Value value : nodes) {
      for (const Value operand : graph_[value].operands) ++reads[operand];
    }
    return std::ranges::any_of(nodes, [&](Value value) { return reads[value] != readers_[value]; });
  }

  const Program& program_;
  const Graph& graph_;
  const Node& second_;
  const std::vector<std::size_t>& readers_;
};

}  // namespace

std::vector<Value> Match::inputs(const Graph& graph) const {
  std::vector<Value> values;
  for (const Factor& factor : factors) values.push_back(factor.value);
  for (std::size_t use = 0; use < means.size(); ++use) {
    const Value value = formula.uses[use].value;
    if (means[use] == Means::captured) values.push_back(value);
    if (means[use] == Means::computed && graph[value].is<Gather>())
      values.push_back(graph[value].operands[0]);
  }
  return values;
}

std::optional<Match> match_attention(const Program& program, Value product,
                                     const std::vector<std::size_t>& readers) {
  const Matcher matcher(program, product, readers);
  std::optional<Match> match = matcher.run(0);
  return match ? std::move(match) : matcher.run(1);
}

}  // namespace kiln::passes::scores
