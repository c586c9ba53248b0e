#include "runtime/passes/trace.h"

#include <algorithm>

#include "runtime/core/layout.h"
#include "runtime/passes/ir_names.h"

namespace kiln::passes {
namespace {

/// Replaces loads by what they are computed from, the latest value first. So each use is met once,
/// and at any time the fusion could be a kernel.
class Tracer {
 public:
  Tracer(const Graph& graph, Partition& partition) : graph_(graph), partition_(partition) {}

  Fusion run(Value root, bool in_one_pass) && {
    start(root, in_one_pass);
    for (bool is_root = true; !open_.empty(); is_root = false) {
      const auto latest =
          std::ranges::max_element(open_, {}, [&](std::size_t use) { return value_of(use); });
      const std::size_t use = done_.emplace_back(*latest);
      open_.erase(latest);
      Storage& storage = partition_.storage[value_of(use)];
      if ((is_root || storage == Storage::none) && expand(use, is_root)) continue;
      const Node& node = graph_[value_of(use)];
      if (storage == Storage::none)
        storage = node.is_arithmetic() ? Storage::compute_type : Storage::own_dtype;
      demand_.add(node, true);
    }
    return in_order();
  }

 private:
  Value value_of(std::size_t use) const { return fusion_.uses[use].value; }

  void start(Value root, bool in_one_pass) {
    const Node& node = graph_[root];
    const Node& covered = node.is<Scatter>() ? graph_[node.operands[1]] : node;
    IndexMap at = IndexMap::identity(element_count(covered.shape));
    fusion_.space = at.shape;
    if (const auto* reduce = node.as<Reduce>()) {
      at = {graph_[node.operands[0]].shape, row_major_strides(node.shape)};
      for (const std::int64_t axis : reduce->axes) at.strides[static_cast<std::size_t>(axis)] = 0;
      at = coalesce(at);
      fusion_ = {Fusion::Family::reduce, at.shape};
    } else if (const auto* contract = node.as<Contract>()) {
      fusion_ = {Fusion::Family::contract, contract->space};
      fusion_.space.resize(contract->kept);
      std::erase(fusion_.space, 1);
    } else if (node.is<Opaque>()) {
      fusion_.family = Fusion::Family::opaque;
    }
    fusion_.uses.push_back({root, std::move(at), true, true, in_one_pass});
    open_ = {0};
  }

  /// Where the operands of a use are read, if that is not where it is. Nothing if no map can say.
  std::optional<IndexMap> inner_map(const Use& use) {
    const Node& node = graph_[use.value];
    if (node.is<Reduce>()) return IndexMap::identity(use.at.size());
    std::optional<IndexMap> at = compose(use.at, IndexMap::of_view(graph_, node));
    return at && fusion_.admit(graph_, {use.value, *at, true}) ? std::move(at) : std::nullopt;
  }

  /// The open use of an operand, which is made if it is new.
  std::size_t open(Value operand, const IndexMap& at) {
    // A number is the same through any view.
    const Value source = partition_.source_of(graph_, operand);
    const bool is_number = graph_[source].is<Number>();
    for (const std::size_t use : open_) {
      if (is_number ? value_of(use) == source
                    : value_of(use) == operand && fusion_.uses[use].at == at)
        return use;
    }
    fusion_.uses.push_back(is_number ? Use{source, coalesce({{at.size()}, {0}}), true}
                                     : Use{operand, at, true});
    return open_.emplace_back(fusion_.uses.size() - 1);
  }

  /// Whether it would, if all the open uses stayed loads.
  bool fits_with(const Node& node) const {
    Demand demand = demand_;
    demand.add(node, false);
    for (const std::size_t use : open_)
      demand.add(graph_[value_of(use)], !graph_[value_of(use)].is<Number>());
    return demand.suits(fusion_.family, fusion_.space.size());
  }

  /// False if the use has to stay a load.
  bool expand(std::size_t index, bool is_root) {
    Use use = std::move(fusion_.uses[index]);
    use.loaded = false;
    const Node& node = graph_[use.value];
    Dims space = fusion_.space;
    const std::size_t uses = fusion_.uses.size();
    const bool moves = node.is<Restride, Reduce>();
    const std::optional<IndexMap> inner = moves ? inner_map(use) : std::nullopt;
    bool follows = moves ? inner.has_value() : fusion_.admit(graph_, use);
    for (const Value operand : fused_operands(node, use.in_one_pass)) {
      if (follows) use.operands.push_back(open(operand, moves ? *inner : use.at));
    }
    follows = follows && (is_root || node.is<Number>() || fits_with(node));
    if (follows) {
      demand_.add(node, false);
    } else {
      use = {use.value, std::move(use.at), true};
      fusion_.space = std::move(space);
      fusion_.uses.resize(uses);
      std::erase_if(open_, [&](std::size_t each) { return each >= uses; });
    }
    fusion_.uses[index] = std::move(use);
    return follows;
  }

  Fusion in_order() {
    Fusion ordered{fusion_.family, fusion_.space};
    ordered.uses.reserve(done_.size());
    std::vector<std::size_t> renamed(fusion_.uses.size());
    for (auto old = done_.rbegin(); old != done_.rend(); ++old) {
      renamed[*old] = ordered.uses.size();
      Use& use = ordered.uses.emplace_back(std::move(fusion_.uses[*old]));
      for (std::size_t& operand : use.operands) operand = renamed[operand];
    }
    return ordered;
  }

  const Graph& graph_;
  Partition& partition_;
  Fusion fusion_;
  /// The uses that have yet to be looked at, and those that have been.
  std::vector<std::size_t> open_;
  std::vector<std::size_t> done_;
  /// Of the latter.
  Demand demand_{.stores = 1};
};

}  // namespace

Fusion trace(const Graph& graph, Value root, bool in_one_pass, Partition& partition) {
  return Tracer(graph, partition).run(root, in_one_pass);
}

}  // namespace kiln::passes
