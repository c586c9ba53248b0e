#include "runtime/passes/attention/softmax.h"

#include "runtime/core/dtype.h"
#include "runtime/core/layout.h"
#include "runtime/passes/ir_names.h"

namespace kiln::passes::scores {
namespace {

class SoftmaxMatcher {
 public:
  SoftmaxMatcher(const Graph& graph, DType dtype, IndexMap at, std::int64_t keys)
      : graph_(graph), dtype_(dtype), at_(std::move(at)), keys_(keys) {}

  std::optional<Softmax> run(Value weights) && {
    // The kernel rounds its weights to the product's dtype too, if before it divides them.
    const Value quotient = descend(weights, at_, true);
    const bool is_inverted = functor_of(graph_[quotient]) == "multiply";
    if ((!is_inverted && functor_of(graph_[quotient]) != "divide") ||
        !inverse(at_, element_count(graph_[quotient].shape)))
      return std::nullopt;
    nodes_.push_back(quotient);

    const Value powers = unconverted(graph_[quotient].operands[0]);
    const std::string_view exponential = functor_of(graph_[powers]);
    if ((exponential != "exp" && exponential != "softmax_weight") ||
        !is_of_row(graph_[quotient].operands[1], "Sum", powers, is_inverted))
      return std::nullopt;
    nodes_.push_back(powers);

    std::optional<Value> scores = before_lowering(graph_[powers].operands[0]);
    if (!scores) return std::nullopt;
    // Some models subtract the maximum themselves, before their softmax does.
    const std::size_t matched = nodes_.size();
    if (const std::optional<Value> earlier = before_lowering(*scores)) {
      scores = earlier;
    } else {
      nodes_.resize(matched);
    }
    if (!is_computed_alike(graph_[*scores]) || !is_computed_alike(graph_[powers]))
      return std::nullopt;
    return Softmax{*scores, std::move(at_), std::move(nodes_)};
  }

 private:
  bool is_computed_alike(const Node& node) const {
    return compute_type(node.dtype) == compute_type(dtype_);
  }

  bool is_conversion(const Node& node, bool may_round) const {
    return node.is<Cast>() && is_computed_alike(node) &&
           is_computed_alike(graph_[node.operands[0]]) &&
           (!node.as<Cast>()->rounds || !is_half(node.dtype) ||
            (may_round && node.dtype == dtype_));
  }

  Value unconverted(Value value) {
    for (int i = 0; i < longest_walk && is_conversion(graph_[value], false); ++i)
      value = graph_[nodes_.emplace_back(value)].operands[0];
    return value;
  }

  /// Through views too, which move `at`.
  Value descend(Value value, IndexMap& at, bool may_round) {
    for (int i = 0; i < longest_walk; ++i) {
      const Node& node = graph_[value];
      if (node.is_view()) {
        std::optional<IndexMap> below = compose(at, IndexMap::of_view(graph_, node));
        if (!below) break;
        at = std::move(*below);
      } else if (!is_conversion(node, may_round)) {
        break;
      }
      nodes_.push_back(std::exchange(value, node.operands[0]));
    }
    return value;
  }

  /// Whether the value is a reduction of each row of `terms`, or else its reciprocal.
  bool is_of_row(Value value, std::string_view reducer, Value terms, bool is_inverted = false) {
    IndexMap at = at_;
    value = descend(value, at, false);
    if (is_inverted) {
      if (functor_of(graph_[value]) != "reciprocal") return false;
      value = descend(graph_[nodes_.emplace_back(value)].operands[0], at, false);
    }
    const Node& node = graph_[nodes_.emplace_back(value)];
    const auto* reduce = node.as<Reduce>();
    if (reduce == nullptr || reduce->reducer.name != reducer ||
        unconverted(node.operands[0]) != terms || element_count(node.shape) * keys_ != at.size())
      return false;
    IndexMap rows{graph_[terms].shape, row_major_strides(node.shape)};
    for (const std::size_t axis : reduce->axes) rows.strides[axis] = 0;
    return compose(at_, rows) == at && at.strides.back() == 0 && at.shape.back() == keys_;
  }

  /// The x of x - max(x).
  std::optional<Value> before_lowering(Value value) {
    const Node& node = graph_[nodes_.emplace_back(unconverted(value))];
    if (functor_of(node) != "subtract") return std::nullopt;
    const Value x = unconverted(node.operands[0]);
    return is_of_row(node.operands[1], "Max", x) ? std::optional(x) : std::nullopt;
  }

  const Graph& graph_;
  /// Of the second product.
  DType dtype_;
  IndexMap at_;
  std::int64_t keys_;
  std::vector<Value> nodes_;
};

}  // namespace

std::string_view functor_of(const Node& node) {
  const auto* apply = node.as<Apply>();
  if (apply == nullptr || apply->touches != Apply::Touches::nothing ||
      !apply->functor.definition.empty())
    return {};
  return apply->functor.name;
}

std::optional<Softmax> match_softmax(const Graph& graph, Value weights, const IndexMap& at,
                                     std::int64_t keys) {
  return SoftmaxMatcher(graph, graph[weights].dtype, coalesce(at), keys).run(weights);
}

}  // namespace kiln::passes::scores
