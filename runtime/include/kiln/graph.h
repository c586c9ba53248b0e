// Several operators as one plan, fused where they can be.
#pragma once

#include <kiln/export.h>
#include <kiln/handle.h>
#include <kiln/operand.h>

#include <cstddef>
#include <string_view>
#include <variant>
#include <vector>

namespace kiln {

namespace detail {
struct GraphState;
struct NodeState;
}  // namespace detail

/// One of a graph's inputs, or an output of one of its operators.
class KILN_API Node : public detail::Handle<const detail::NodeState> {
 public:
  DType dtype() const;
  /// With each named length at its longest.
  const Dims& shape() const;
};

/// Calls that are described, and not yet made. Runtime::prepare turns them into a Plan. A graph
/// needs no device, and checks each call as it is added.
class KILN_API Graph : public detail::Handle<detail::GraphState> {
 public:
  /// A bare number here is a constant of the graph.
  using Argument = std::variant<Node, Scalar>;

  Graph();

  /// A length that may have any value from `least` to `most`. One plan serves them all.
  Length length(std::string_view name, std::int64_t least, std::int64_t most) const;
  /// Integer arithmetic on the lengths so far, as in `"2 * n + 1"`.
  Length length(std::string_view expression) const;

  /// The plan's next input: a tensor, or a number of this one's kind.
  Node input(const OperandSpec& spec) const;
  /// A tensor that is written, and will never change. It is no input: what depends only on such
  /// tensors is computed once by Runtime::prepare, and the plan keeps only what it then needs.
  Node constant(const Tensor& tensor) const;

  Node call(std::string_view op, List<Argument> inputs, const Attributes& attributes = {}) const;
  std::vector<Node> call_many(std::string_view op, List<Argument> inputs,
                              const Attributes& attributes = {}) const;
};

}  // namespace kiln
