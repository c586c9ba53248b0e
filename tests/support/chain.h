#pragma once

#include "tests/support/support.h"

namespace kiln::test {

/// A plan of five kernels: four gathers of x at the same indices, each of which needs the whole of
/// the one before, and then one more with a number added. Only the first reads x, and only the last
/// has the number and the output.
inline Plan prepare_chain(const Runtime& runtime, const Graph& graph = {}, std::int64_t size = 4) {
  Node x = graph.input(TensorSpec{DType::float32, {size}});
  const Node indices = graph.input(TensorSpec{DType::int32, {size}});
  for (int i = 0; i < 5; ++i) x = graph.call("gather", {x, indices});
  return runtime.prepare(graph, {graph.call("add", {x, graph.input(Scalar(0.0))})});
}

}  // namespace kiln::test
