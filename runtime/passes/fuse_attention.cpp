#include "runtime/passes/fuse_attention.h"

#include <algorithm>
#include <set>

#include "runtime/core/dtype.h"
#include "runtime/passes/attention/score_function.h"
#include "runtime/passes/ir_names.h"
#include "runtime/passes/round.h"
#include "runtime/passes/simplify.h"

namespace kiln::passes {
namespace {

using scores::Match;
using scores::Means;

/// By their second products.
using Matches = std::map<Value, Match>;

Matches find_matches(const Program& program) {
  const Graph& graph = program.graph;
  std::vector<std::size_t> readers(graph.size());
  for (const Value result : program.results) ++readers[result];
  Matches matches;
  std::vector<Value> products;
  bool has_reduction = false;
  for (Value value = 0; value < graph.size(); ++value) {
    for (const Value operand : graph[value].operands) ++readers[operand];
    has_reduction |= graph[value].is<Reduce>();
    if (has_reduction && graph[value].is<Contract>()) products.push_back(value);
  }
  for (const Value product : products) {
    std::optional<Match> match = scores::match_attention(program, product, readers);
    // One product cannot end an attention and start the next.
    if (match && !matches.contains(match->formula.uses[match->formula.product].value))
      matches.emplace(product, std::move(*match));
  }
  return matches;
}

std::vector<bool> find_remaining(const Program& program, const Matches& matches) {
  std::vector<bool> remains(program.graph.size());
  for (const Value result : program.results) remains[result] = true;
  for (Value value = remains.size(); value-- > 0;) {
    if (!remains[value]) continue;
    const auto match = matches.find(value);
    for (const Value operand : match != matches.end() ? match->second.inputs(program.graph)
                                                      : program.graph[value].operands)
      remains[operand] = true;
  }
  return remains;
}

/// The 16-bit nodes that a score function computes and must round. Another kernel might store one
/// that remains, and all readers must see one value.
std::vector<bool> find_rounded(const Graph& graph, const Matches& matches,
                               const std::vector<bool>& remains) {
  const std::vector<bool> decided = find_decided(graph);
  std::vector<bool> rounded(graph.size());
  for (const auto& [product, match] : matches) {
    for (std::size_t use = 0; use < match.means.size(); ++use) {
      const Value value = match.formula.uses[use].value;
      const Node& node = graph[value];
      const bool may_be_finer =
          node.is<Apply, Contract>() || (node.is<Cast>() && !node.as<Cast>()->rounds);
      if (match.means[use] == Means::computed && is_half(node.dtype) && may_be_finer &&
          (decided[value] || remains[value]))
        rounded[value] = true;
    }
  }
  return rounded;
}

std::vector<std::size_t> calls_in(const Graph& graph, Value product, const Match& match) {
  std::vector<Value> values = match.nodes;
  values.push_back(product);
  // A mask that has become the band counts too.
  const std::vector<Use>& uses = match.formula.uses;
  std::vector<bool> is_inside(uses.size());
  is_inside.back() = true;
  for (std::size_t use = uses.size(); use-- > 0;) {
    if (!is_inside[use] || match.means[use] == Means::captured) continue;
    if (!uses[use].loaded) values.push_back(uses[use].value);
    for (const std::size_t operand : uses[use].operands) is_inside[operand] = true;
  }
  std::set<std::size_t> calls;
  for (const Value value : values) {
    if (graph[value].call) calls.insert(*graph[value].call);
  }
  return {calls.begin(), calls.end()};
}

Value add_attention(const Node& product, const Match& match, scores::Rewrite& rewrite) {
  using enum scores::Coordinate;
  const scores::Space& space = match.space;
  const auto [batches, heads, queries, keys] = space.extents;
  const scores::Axes group = space.between(queries * keys, match.group * queries * keys);

  rewrite.to.begin_call(std::nullopt);
  std::vector<ops::Expr> inputs;
  for (const scores::Factor& factor : match.factors) {
    const bool is_q = inputs.empty();
    const scores::Axes lacks = is_q ? space.axes_of(key) : group | space.axes_of(query);
    const Dims shape = {batches, is_q ? heads : heads / match.group, is_q ? queries : keys,
                        factor.along.size()};
    const IndexMap view = scores::joined(space.part(factor.first, ~lacks), factor.along);
    inputs.emplace_back(rewrite.to,
                        scores::add_view(rewrite.to, rewrite.renamed[factor.value], view, shape));
  }
  const Attention attention{.scores = scores::write_score_function(match, rewrite, inputs),
                            .empty_rows_are_nan = true};

  rewrite.to.begin_call(product.call);
  const Dims shape = {batches, heads, queries, match.factors[2].along.size()};
  const Value result = ops::run(attention, inputs, {{product.dtype, shape}})[0].value();
  rewrite.to.begin_call(std::nullopt);
  return scores::add_view(rewrite.to, result, match.result, product.shape);
}

}  // namespace

Credits fuse_attention(Program& program) {
  const Matches matches = find_matches(program);
  if (matches.empty()) return {};

  const Graph& graph = program.graph;
  const Signature& signature = program;
  Program fused{signature};
  scores::Rewrite rewrite{
      graph, fused.graph, std::vector<Value>(graph.size()), find_remaining(program, matches), {}};
  rewrite.rounded = find_rounded(graph, matches, rewrite.remains);
  Credits credits;
  for (Value value = 0; value < graph.size(); ++value) {
    if (!rewrite.remains[value]) continue;
    Node node = graph[value];
    Value& copy = rewrite.renamed[value];
    if (const auto match = matches.find(value); match != matches.end()) {
      copy = add_attention(node, match->second, rewrite);
      if (node.call) credits[*node.call] = calls_in(graph, value, match->second);
      continue;
    }
    for (Value& operand : node.operands) operand = rewrite.renamed[operand];
    fused.graph.begin_call(node.call);
    copy = fused.graph.add(std::move(node));
    if (rewrite.rounded[value]) copy = fused.graph.cast(copy, graph[value].dtype);
  }
  for (const Value result : program.results) fused.results.push_back(rewrite.renamed[result]);
  program = simplify(std::move(fused));
  return credits;
}

void give_credit(const Credits& credits, Tasks& tasks) {
  for (Task& task : tasks.tasks) {
    if (!std::holds_alternative<OpaqueProblem>(task.problem) || task.operators.empty()) continue;
    if (const auto found = credits.find(task.operators[0]); found != credits.end())
      task.operators = found->second;
  }
}

bool is_fused_attention(const Task& task) {
  const auto* opaque = std::get_if<OpaqueProblem>(&task.problem);
  return opaque != nullptr && std::holds_alternative<Attention>(opaque->call) &&
         task.operators.size() > 1;
}

}  // namespace kiln::passes
