#include "runtime/passes/narrow.h"

#include <algorithm>

#include "runtime/core/layout.h"
#include "runtime/passes/box.h"
#include "runtime/passes/ir_names.h"

namespace kiln::passes {
namespace {

constexpr Value nowhere = SIZE_MAX;

/// What the readers of a value need of it.
struct Need {
  bool is_live = false;
  bool is_whole = false;
  /// Unless it is whole: one box, or two halves.
  std::vector<Box> boxes{};
  /// The last node of the arithmetic that all those boxes flow into, if there is one.
  Value meeting = nowhere;

  void add_whole() { *this = {true, true}; }

  void add(const Box& box, Value flows_into) {
    if (is_whole) return;
    meeting = !is_live || meeting == flows_into ? flows_into : nowhere;
    is_live = true;
    if (std::ranges::count(boxes, box) == 0) boxes.push_back(box);
    if (boxes.size() > 1 && !has_halves()) boxes = {boxes[0].joined(boxes[1]).joined(box)};
  }

  /// Side by side along the last axis.
  bool has_halves() const {
    if (boxes.size() != 2 || meeting == nowhere || boxes[0].extents != boxes[1].extents)
      return false;
    Dims both = boxes[0].extents;
    both.back() *= 2;
    return boxes[0].joined(boxes[1]).extents == both;
  }
};

/// For each value, the furthest node that it reaches by arithmetic alone, along all of its ways.
std::vector<Value> find_ends(const Program& program) {
  std::vector<Value> ends(program.graph.size(), nowhere);
  for (const Value result : program.results) ends[result] = result;
  for (Value value = ends.size(); value-- > 0;) {
    const Node& node = program.graph[value];
    if (ends[value] == nowhere) continue;
    for (const Value operand : node.operands) {
      const bool agrees = ends[operand] == nowhere || ends[operand] == ends[value];
      ends[operand] = node.is_arithmetic() && agrees ? ends[value] : operand;
    }
  }
  return ends;
}

bool is_slice(const Graph& graph, const Node& node) {
  return node.is<Restride>() && element_count(node.shape) > 0 &&
         element_count(node.shape) < element_count(graph[node.operands[0]].shape);
}

class Narrower {
 public:
  explicit Narrower(const Program& program)
      : program_(program), graph_(program.graph), needs_(graph_.size()), parts_(graph_.size()) {}

  std::optional<Program> run() && {
    if (!find_parts()) return std::nullopt;
    made_.resize(graph_.size());
    for (Value value = 0; value < graph_.size(); ++value) {
      if (needs_[value].is_live) make(value);
    }
    for (const Value result : program_.results)
      narrowed_.results.push_back(made_[result][0].second);
    return std::move(narrowed_);
  }

 private:
  /// Whether a product has any.
  bool find_parts() {
    const std::vector<Value> ends = find_ends(program_);
    for (const Value result : program_.results) needs_[result].add_whole();
    bool cuts_product = false;
    for (Value value = graph_.size(); value-- > 0;) {
      const Node& node = graph_[value];
      Need& need = needs_[value];
      if (!need.is_live) continue;
      if (need.boxes == std::vector{Box::whole(node.shape)}) need.add_whole();
      if (need.is_whole && is_slice(graph_, node)) need.boxes = {Box::whole(node.shape)};
      for (const Box& box : need.boxes) {
        if (auto part = part_of(graph_, node, box)) parts_[value].push_back(std::move(*part));
      }
      if (parts_[value].size() < need.boxes.size()) parts_[value].clear();
      cuts_product |= node.is<Contract>() && !parts_[value].empty();

      // Only the latest product is halved.
      const bool stays_halved = need.boxes.size() == 2 && !node.is<Contract, Reduce>();
      const Value meeting = stays_halved             ? need.meeting
                            : is_slice(graph_, node) ? ends[value]
                                                     : nowhere;
      for (std::size_t i = 0; i < node.operands.size(); ++i) {
        Need& of_operand = needs_[node.operands[i]];
        if (parts_[value].empty()) of_operand.add_whole();
        for (const NodeInBox& part : parts_[value]) of_operand.add(part.operands[i], meeting);
      }
    }
    return cuts_product;
  }

  /// What does not come from a narrowed product stays whole, since kernels compute only what they
  /// read of it.
  void make(Value value) {
    const Node& node = graph_[value];
    const auto is_narrowed = [&](Value operand) {
      return made_[operand][0].first.extents != graph_[operand].shape;
    };
    Graph& graph = narrowed_.graph;
    graph.begin_call(node.call);
    if (parts_[value].empty() ||
        (!node.is<Contract>() && std::ranges::none_of(node.operands, is_narrowed))) {
      Node copy = node;
      for (Value& operand : copy.operands) operand = made_[operand][0].second;
      made_[value].emplace_back(Box::whole(node.shape), graph.add(std::move(copy)));
      return;
    }
    for (NodeInBox& part : parts_[value]) {
      for (std::size_t i = 0; i < part.operands.size(); ++i)
        part.node.operands[i] = box_of(node.operands[i], part.operands[i]);
      const Box& box = needs_[value].boxes[made_[value].size()];
      made_[value].emplace_back(box, graph.add(std::move(part.node)));
    }
  }

  Value box_of(Value value, const Box& box) {
    auto [made, sliced] = *std::ranges::find_if(
        made_[value], [&](const auto& each) { return each.first.contains(box); });
    for (std::size_t axis = 0; axis < box.first.size(); ++axis) {
      if (box.extents[axis] == made.extents[axis]) continue;
      sliced = narrowed_.graph.slice(sliced, axis, box.first[axis] - made.first[axis],
                                     box.extents[axis]);
    }
    return sliced;
  }

  const Program& program_;
  const Graph& graph_;
  std::vector<Need> needs_;
  /// For each value, one for each box that is needed, or none if it cannot be cut so.
  std::vector<std::vector<NodeInBox>> parts_;
  /// For each value, its boxes in the new graph.
  std::vector<std::vector<std::pair<Box, Value>>> made_;
  Program narrowed_{static_cast<const ir::Signature&>(program_)};
};

}  // namespace

std::optional<Program> narrow(const Program& program) {
  for (Value value = 0; value < program.graph.size(); ++value) {
    if (is_slice(program.graph, program.graph[value])) return Narrower(program).run();
  }
  return std::nullopt;
}

}  // namespace kiln::passes
