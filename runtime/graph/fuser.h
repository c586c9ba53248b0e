#pragma once

#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "runtime/families/kernel.h"
#include "runtime/graph/graph.h"

namespace kiln::graph {

/// Where each value is in memory, if it is.
using Placements = std::vector<std::optional<View>>;

/// Turns part of a graph into one kernel's expression, back to the values that are in memory.
///
/// A view of an elementwise result is that function of the same view of its operands. So views sink
/// to the loads, where they are only strides.
class Fuser {
 public:
  Fuser(const Graph& graph, const Placements& placements)
      : graph_(graph), placements_(placements) {}

  /// Makes `value`, converted to `dtype`, the expression's next result.
  void add_result(Value value, DType dtype);

  const Expression& expression() const { return expression_; }
  const std::vector<View>& inputs() const { return inputs_; }
  const std::set<std::size_t>& steps() const { return steps_; }

 private:
  /// The views between the kernel's iteration space and a value, outermost first.
  using Path = std::vector<Value>;

  std::size_t term_for(Value value, const Path& path);
  std::size_t build(Value value, const Path& path);
  std::size_t load(View view, const Path& path);
  std::size_t convert(std::size_t term, DType dtype);

  const Graph& graph_;
  const Placements& placements_;
  Expression expression_;
  std::vector<View> inputs_;
  std::set<std::size_t> steps_;
  std::map<std::pair<Value, Path>, std::size_t> built_;
};

}  // namespace kiln::graph
