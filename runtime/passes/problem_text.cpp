#include "runtime/passes/problem_text.h"

#include <algorithm>

#include "runtime/core/dtype.h"
#include "runtime/core/layout.h"
#include "runtime/core/text.h"
#include "runtime/ir/print.h"

namespace kiln::passes {
namespace {

using kiln::to_string;

std::string text_of(const View& view) {
  if (view.buffer == product_buffer) return "sums";
  if (view.buffer == shared_buffer)
    return fmt::format("shared {}{}", short_name(view.dtype), to_string(view.strides));
  if (!view.is_iota()) return fmt::format("{}{}", short_name(view.dtype), to_string(view.strides));
  return fmt::format("iota{}{}", to_string(view.strides),
                     view.group != 1 ? fmt::format("/{}", view.group) : "");
}

std::string text_of(const Placed& tensor) {
  return fmt::format("{} as {}", to_string(tensor.shape), text_of(tensor.view));
}

std::string text_of(const Load& load) {
  if (load.is_plain()) return text_of(load.view());
  std::vector<std::string> views;
  for (const View& view : load.views) views.push_back(text_of(view));
  if (load.kind == Load::Kind::resampled) {
    for (std::size_t i = 0; i < load.axes.size(); ++i)
      views[i + 1] +=
          fmt::format(" {} by {}", to_string(load.axes[i].sampling), load.axes[i].stride);
    return fmt::format("resample({})", join(views));
  }
  return load.kind == Load::Kind::gathered
             ? fmt::format("gather({}) of {} by {}", join(views), load.ends[0], load.stride)
             : fmt::format("concat({}) at {}", join(views), to_string(load.ends));
}

std::string text_of_terms(const Expression& expression, const std::vector<Load>& inputs) {
  using Kind = Expression::Term::Kind;
  std::string text;
  for (std::size_t i = 0; i < expression.terms.size(); ++i) {
    const Expression::Term& term = expression.terms[i];
    std::string value;
    switch (term.kind) {
      case Kind::load: value = "load " + text_of(inputs[term.index]); break;
      case Kind::number: value = "number"; break;
      case Kind::table: value = "table"; break;
      case Kind::fault: value = "fault"; break;
      case Kind::convert: value = fmt::format("t{}", term.operands[0]); break;
      case Kind::apply:
      case Kind::reduce:
        value = fmt::format("{}(t{})", ir::to_string(term.functor), join(term.operands, ", t"));
    }
    text += fmt::format("  {} t{} = {}\n", short_name(term.dtype), i, value);
  }
  return text;
}

template <class Fused>
std::string text_of_expression(const Fused& problem) {
  const Expression& expression = problem.expression;
  std::string text = text_of_terms(expression, problem.inputs);
  for (std::size_t i = 0; i < problem.outputs.size(); ++i) {
    text += fmt::format("  store t{} to {}", expression.results[i], text_of(problem.outputs[i]));
    if (!expression.shifts.empty())
      text +=
          fmt::format(" shifted t{} by {}", expression.shifts[i].term, expression.shifts[i].stride);
    text += "\n";
  }
  return text;
}

std::string text_of(const MapProblem& map) {
  return fmt::format("map {}\n{}", to_string(map.shape), text_of_expression(map));
}

std::string text_of(const ReduceProblem& reduction) {
  return fmt::format("reduce {} along {}\n{}", to_string(reduction.shape),
                     to_string(reduction.axes), text_of_expression(reduction));
}

std::string text_of(const ContractProblem& product) {
  std::string text = fmt::format("contract {} keeps {}{}\n", to_string(product.shape), product.kept,
                                 product.tf32 ? " tf32" : "");
  for (const GemmOperand& operand : product.operands) {
    text += (operand.ragged ? "  ragged operand " : "  operand ") + text_of(operand.tensor) + " at";
    for (const View& coordinate : operand.coordinates) {
      text += " " + to_string(coordinate.strides);
      if (coordinate.offset != 0) text += fmt::format("{:+}", coordinate.offset);
    }
    text += "\n";
  }
  if (product.twin) text += "  twin " + text_of(*product.twin) + "\n";
  text += text_of_expression(product);
  return product.prologue ? text + "  prologue " + text_of(*product.prologue) : text;
}

std::string text_of(const StreamedProblem& product) {
  return fmt::format("streamed {} keeps {}\n{}  multiply t{} by {}\n{}", to_string(product.shape),
                     product.k.begin, text_of_terms(product.prologue, product.prologue_inputs),
                     product.prologue.results[0], text_of(product.rows),
                     text_of_expression(product));
}

std::string text_of(const OpaqueProblem& opaque) {
  std::string text = ir::to_string(opaque.call) + "\n";
  for (const Placed& input : opaque.inputs) text += "  load " + text_of(input) + "\n";
  for (const Placed& output : opaque.outputs) text += "  store " + text_of(output) + "\n";
  return text;
}

}  // namespace

std::string to_string(const Problem& problem) {
  return std::visit([](const auto& each) { return text_of(each); }, problem);
}

std::string offsets_of(Problem& problem) {
  Dims numbers;
  std::vector<View*> views = std::visit([](auto& each) { return each.views(); }, problem);
  std::ranges::copy(accesses_of(problem).all(), std::back_inserter(views));
  for (const View* view : views)
    numbers.insert(numbers.end(), {view->offset, static_cast<std::int64_t>(view->align)});
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof numbers[0]};
}

}  // namespace kiln::passes
