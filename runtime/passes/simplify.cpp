#include "runtime/passes/simplify.h"

#include <algorithm>
#include <unordered_map>

#include "runtime/core/dtype.h"
#include "runtime/core/layout.h"
#include "runtime/ir/print.h"
#include "runtime/passes/index_map.h"
#include "runtime/passes/ir_names.h"

namespace kiln::passes {
namespace {

bool has_no_elements(const Node& node) { return element_count(node.shape) == 0; }

std::vector<bool> find_live(const Program& program) {
  std::vector<bool> live(program.graph.size());
  for (const Value result : program.results) live[result] = true;
  for (Value value = live.size(); value-- > 0;) {
    if (!live[value] || has_no_elements(program.graph[value])) continue;
    for (const Value operand : program.graph[value].operands) live[operand] = true;
  }
  return live;
}

/// Moves the live nodes. `add` takes each one's old value and the node, and gives its new value.
template <class Add>
void move_live(Program from, Program& to, Add add) {
  const std::vector<bool> live = find_live(from);
  std::deque<Node> nodes = std::move(from.graph).take_nodes();
  std::vector<Value> renamed(live.size());
  for (Value value = 0; value < live.size(); ++value) {
    if (!live[value]) continue;
    Node& node = nodes[value];
    if (has_no_elements(node) && !node.is<Input>()) node = {node.dtype, node.shape, Empty{}};
    for (Value& operand : node.operands) operand = renamed[operand];
    to.graph.begin_call(node.call);
    renamed[value] = add(value, std::move(node));
  }
  for (const Value result : from.results) to.results.push_back(renamed[result]);
}

/// For each value, whether only arithmetic reads it, through any views.
std::vector<bool> find_read_by_arithmetic(const Program& program) {
  const std::vector<bool> live = find_live(program);
  std::vector<bool> only(live.size(), true);
  for (const Value result : program.results) only[result] = false;
  for (Value value = only.size(); value-- > 0;) {
    const Node& node = program.graph[value];
    if (!live[value] || node.is_arithmetic() || (node.is_view() && only[value])) continue;
    for (const Value operand : node.operands) only[operand] = false;
  }
  return only;
}

Restride folded(Restride outer, const Restride& inner) {
  Dims origin = inner.origin;
  for (std::size_t own = 0; own < inner.axes.size(); ++own) {
    if (const auto [axis, step] = inner.axes[own]; step != 0)
      origin[axis] += outer.origin[own] * step;
  }
  for (Restride::Axis& own : outer.axes) {
    if (own.step != 0) own = {inner.axes[own.axis].axis, own.step * inner.axes[own.axis].step};
  }
  return {std::move(outer.axes), std::move(origin)};
}

/// Equal for nodes that print alike, and far quicker than printing.
std::uint64_t rough_hash(const Node& node) {
  std::uint64_t hash = node.what.index();
  const auto mix = [&](std::uint64_t part) { hash = (hash + 1) * 0x9e3779b97f4a7c15 + part; };
  if (const auto* input = node.as<Input>()) mix(input->index);
  for (const Value operand : node.operands) mix(operand);
  for (const std::int64_t extent : node.shape) mix(static_cast<std::uint64_t>(extent));
  return hash;
}

class Simplifier {
 public:
  explicit Simplifier(Graph& graph) : graph_(graph) {}

  Value add(Node node, bool read_by_arithmetic) {
    if (node.is_view()) fold_view(node);
    if (changes_nothing(node)) return node.operands[0];
    if (node.is<Number>() && !node.as<Number>()->input) return graph_.add(std::move(node));
    if (!node.is<Concat>()) return intern(std::move(node));
    return read_by_arithmetic && has_close_halves(node) ? select(node) : tree(std::move(node));
  }

 private:
  Value intern(Node node) {
    const auto [first, is_first] = unprinted_.try_emplace(rough_hash(node));
    if (is_first) return first->second.emplace(graph_.add(std::move(node)));
    if (const std::optional<Value> like = std::exchange(first->second, std::nullopt))
      values_.emplace(to_string(graph_[*like]), *like);
    const auto [known, is_new] = values_.try_emplace(to_string(node));
    if (is_new) known->second = graph_.add(std::move(node));
    return known->second;
  }

  void fold_view(Node& node) const {
    const Node* inner = &graph_[node.operands[0]];
    if (node.is<Restride>() && inner->is<Restride>()) {
      node.what = folded(*node.as<Restride>(), *inner->as<Restride>());
      node.operands = inner->operands;
      if (inner->call) graph_.begin_call(inner->call);
      inner = &graph_[node.operands[0]];
    }
    if (element_count(node.shape) == element_count(inner->shape) &&
        IndexMap::of_view(graph_, node).is_identity())
      node.what = Reshape{};
    if (node.is<Reshape>() && inner->is<Reshape>()) node.operands = inner->operands;
  }

  bool changes_nothing(const Node& node) const {
    if (node.is<Reshape>()) return graph_[node.operands[0]].shape == node.shape;
    const auto* cast = node.as<Cast>();
    return cast != nullptr && graph_[node.operands[0]].dtype == node.dtype &&
           !(cast->rounds && is_half(node.dtype));
  }

  /// The elements of the first piece that lie side by side in the result.
  std::int64_t stretch_of(const Node& concat) const {
    const Dims& shape = graph_[concat.operands[0]].shape;
    return element_count(
        {shape.begin() + static_cast<std::ptrdiff_t>(concat.as<Concat>()->axis), shape.end()});
  }

  /// Whether it is two equal pieces, not both in memory already, that take turns so often that a
  /// block reads both anyway.
  bool has_close_halves(const Node& concat) const {
    constexpr std::int64_t most_elements = 512;
    const auto is_computed = [&](Value piece) {
      const Node& node = graph_[piece];
      if (node.is_view() && graph_[node.operands[0]].is<Number>()) return true;
      return (node.is<Reshape>() ? graph_[node.operands[0]] : node).is_arithmetic();
    };
    return concat.operands.size() == 2 && std::ranges::any_of(concat.operands, is_computed) &&
           graph_[concat.operands[0]].shape == graph_[concat.operands[1]].shape &&
           stretch_of(concat) <= most_elements;
  }

  /// A choice between the halves, which are then computed by whatever reads them.
  Value select(const Node& concat) {
    const std::int64_t stretch = stretch_of(concat);
    const Dims shape = {element_count(concat.shape) / (2 * stretch), 2, stretch};
    const auto half = [&](std::size_t i) {
      const Value piece =
          add({concat.dtype, {shape[0], stretch}, Reshape{}, {concat.operands[i]}}, true);
      return intern({concat.dtype, shape, Restride{{{0, 1}, {}, {1, 1}}, {0, 0}}, {piece}});
    };
    const Value which = intern({DType::int64, shape, Iota{{0, 1, 0}}});
    const Apply where{{"logic", "where"}, {DType::boolean, concat.dtype, concat.dtype}};
    const Value chosen = intern({concat.dtype, shape, where, {which, half(1), half(0)}});
    return add({concat.dtype, concat.shape, Reshape{}, {chosen}}, true);
  }

  /// Only whole groups of pieces are joined ahead, so concatenations that start alike share those.
  Value tree(Node concat) {
    constexpr auto group = static_cast<std::ptrdiff_t>(Concat::most_pieces);
    const std::size_t axis = concat.as<Concat>()->axis;
    while (std::ssize(concat.operands) > group) {
      std::vector<Value> pieces;
      auto next = concat.operands.begin();
      for (; concat.operands.end() - next >= group; next += group) {
        Node part{concat.dtype, concat.shape, concat.what, {next, next + group}};
        part.shape[axis] = 0;
        for (const Value piece : part.operands) part.shape[axis] += graph_[piece].shape[axis];
        pieces.push_back(intern(std::move(part)));
      }
      pieces.insert(pieces.end(), next, concat.operands.end());
      concat.operands = std::move(pieces);
    }
    return intern(std::move(concat));
  }

  Graph& graph_;
  /// By their rough hashes, until a second node has the same. From then on, by how they print.
  std::unordered_map<std::uint64_t, std::optional<Value>> unprinted_;
  std::unordered_map<std::string, Value> values_;
};

/// A value lies in one place, so a result that already has a place becomes a copy.
void separate_results(Program& program) {
  std::vector<bool> taken(program.graph.size());
  program.graph.begin_call(std::nullopt);
  for (Value& result : program.results) {
    const Node& node = program.graph[result];
    if (taken[result] || node.is<Input, Number>()) {
      result = program.graph.add({node.dtype, node.shape, Reshape{}, {result}});
    } else {
      taken[result] = true;
    }
  }
}

}  // namespace

Program simplify(Program program) {
  const std::vector<bool> read_by_arithmetic = find_read_by_arithmetic(program);
  Program merged{static_cast<const Signature&>(program)};
  Simplifier simplifier(merged.graph);
  move_live(std::move(program), merged, [&](Value value, Node node) {
    return simplifier.add(std::move(node), read_by_arithmetic[value]);
  });
  separate_results(merged);
  // Folding has left dead views behind.
  Program simplified{static_cast<const Signature&>(merged)};
  move_live(std::move(merged), simplified,
            [&](Value /*value*/, Node node) { return simplified.graph.add(std::move(node)); });
  return simplified;
}

}  // namespace kiln::passes
