#include "runtime/ops/formula/score_builder.h"

#include <algorithm>

#include "runtime/core/dtype.h"

namespace kiln::ops {
namespace {

/// Turns the nodes that some results need into terms.
class Flattener {
 public:
  Flattener(const ir::Graph& graph, ScoreFunction& function)
      : graph_(graph), function_(function), terms_(graph.size()) {}

  /// The builder's numbers for the tensors that were read, in the order of the function's.
  const std::vector<std::size_t>& tensors() const { return tensors_; }

  /// Depth first, so that the source depends on the formula, and not on the order of its writing.
  std::size_t term_for(const Expr& result) {
    for (std::vector path = {result.value()}; !path.empty();) {
      const ir::Node& node = graph_[path.back()];
      const auto missing =
          std::ranges::find_if(node.operands, [&](Value operand) { return !terms_[operand]; });
      if (missing != node.operands.end()) {
        path.push_back(*missing);
        continue;
      }
      if (!terms_[path.back()]) terms_[path.back()] = define(node);
      path.pop_back();
    }
    return convert(*terms_[result.value()], compute_type(result.dtype()));
  }

 private:
  using Kind = ScalarTerm::Kind;

  std::size_t define(const ir::Node& node) {
    std::vector<std::size_t> operands;
    for (const Value operand : node.operands) operands.push_back(*terms_[operand]);
    if (const auto* input = node.as<ir::Input>()) {
      const std::size_t index = operands.empty() ? input->index : capture(input->index);
      return add({Kind::load, node.dtype, index, {}, std::move(operands)});
    }
    if (const auto* number = node.as<Number>()) {
      function_.numbers.push_back(*number);
      return add({Kind::number, node.dtype, function_.numbers.size() - 1});
    }
    if (const auto* cast = node.as<ir::Cast>())
      return convert(operands[0], cast->rounds ? node.dtype : compute_type(node.dtype));
    const ir::Apply& apply = std::get<ir::Apply>(node.what);
    for (std::size_t i = 0; i < operands.size(); ++i)
      operands[i] = convert(operands[i], compute_type(apply.types[i]));
    if (apply.touches == ir::Apply::Touches::fault)
      operands.push_back(add({Kind::fault, DType::int64}));
    return add({Kind::apply, compute_type(node.dtype), 0, apply.functor, std::move(operands)});
  }

  std::size_t capture(std::size_t tensor) {
    const auto known = std::ranges::find(tensors_, tensor) - tensors_.begin();
    if (known == std::ssize(tensors_)) tensors_.push_back(tensor);
    return static_cast<std::size_t>(known);
  }

  std::size_t convert(std::size_t term, DType dtype) {
    return function_.terms[term].dtype == dtype ? term : add({Kind::convert, dtype, 0, {}, {term}});
  }

  std::size_t add(ScalarTerm term) {
    function_.terms.push_back(std::move(term));
    return function_.terms.size() - 1;
  }

  const ir::Graph& graph_;
  ScoreFunction& function_;
  std::vector<std::optional<std::size_t>> terms_;
  std::vector<std::size_t> tensors_;
};

}  // namespace

ScoreBuilder::ScoreBuilder(DType computed) {
  for (std::size_t which = 0; which < ScoreFunction::arguments; ++which)
    graph_.input(which, {which == ScoreFunction::product ? computed : DType::int32, {}});
}

Expr ScoreBuilder::element(const Expr& tensor, const std::array<Expr, 4>& at) {
  const auto index = std::ranges::find(tensors_, tensor.value(), &Expr::value) - tensors_.begin();
  if (index == std::ssize(tensors_)) tensors_.push_back(tensor);
  Values coordinates;
  // The batch is at hand everywhere, even in the band, and its stride here will be 0.
  for (std::size_t axis = 0; axis < at.size(); ++axis)
    coordinates.push_back(tensor.shape()[axis] == 1 ? ScoreFunction::batch : at.at(axis).value());
  const ir::Input input{static_cast<std::size_t>(index)};
  return {graph_, graph_.add({tensor.dtype(), {}, input, std::move(coordinates)})};
}

Expr ScoreBuilder::element(const Expr& tensor) {
  Dims shape = tensor.shape();
  shape.insert(shape.begin(), 4 - shape.size(), 1);
  return element(tensor.reshape(shape),
                 {argument(ScoreFunction::batch), argument(ScoreFunction::head),
                  argument(ScoreFunction::query), argument(ScoreFunction::key)});
}

ScoreFunction ScoreBuilder::finish(const Results& results, std::vector<Expr>& inputs) const {
  ScoreFunction function;
  Flattener flattener(graph_, function);
  function.score = flattener.term_for(results.score);
  if (results.factor) function.factor = flattener.term_for(*results.factor);
  for (std::size_t bound = 0; bound < results.band.size(); ++bound) {
    if (const auto& given = results.band.at(bound))
      function.band.at(bound) = flattener.term_for(*given);
  }
  if (results.gain) function.gain = flattener.term_for(*results.gain);
  if (results.slope) function.slope = flattener.term_for(*results.slope);
  function.captured_tensors = flattener.tensors().size();
  for (const std::size_t tensor : flattener.tensors()) inputs.push_back(tensors_[tensor]);
  return function;
}

}  // namespace kiln::ops
