#include "runtime/ops/computation.h"

#include <numeric>

#include "runtime/core/dtype.h"
#include "runtime/core/error.h"
#include "runtime/core/layout.h"
#include "runtime/core/limits.h"
#include "runtime/ops/formula/typing.h"
#include "runtime/ops/operator.h"
#include "runtime/ops/registry.h"

namespace kiln {
namespace {

/// As in NumPy and PyTorch, an output may have another dtype, but not one of a lower kind.
TensorSpec checked_output(const TensorSpec& given, const ir::Node& result) {
  TensorSpec spec = normalise(given);
  if (spec.shape != result.shape || kind_of(spec.dtype) < kind_of(result.dtype)) {
    reject("it is {}, but the result is {} {}", to_string(spec), name_of(result.dtype),
           to_string(result.shape));
  }
  if (may_overlap_itself(spec))
    reject("with the strides {}, its elements may overlap", to_string(spec.strides));
  return spec;
}

/// Gives a result the output's dtype, and makes any count that it has one more output.
void add_output(ir::Program& program, std::size_t index, const TensorSpec& spec) {
  const ir::Node& node = program.graph[program.results[index]];
  if (const auto* length = node.as<ir::DataLength>()) {
    program.counted.push_back({index, program.results.size(), *node.call, length->attribute});
    program.results[index] = node.operands[0];
    program.results.push_back(node.operands[1]);
  }
  program.graph.begin_call(node.call);
  if (spec.dtype != node.dtype)
    program.results[index] = program.graph.widen(program.results[index], spec.dtype);
  program.outputs.push_back(spec);
}

}  // namespace

Computation Computation::of_one(std::string_view op, std::vector<OperandSpec> inputs,
                                Attributes attributes, std::vector<TensorSpec> outputs) {
  Step step{std::string(op), std::vector<std::size_t>(inputs.size()), std::move(attributes)};
  step.users_row = ops::registry().find_users(op);
  std::iota(step.inputs.begin(), step.inputs.end(), 0);
  return {std::move(inputs), {std::move(step)}, {}, std::move(outputs)};
}

Computation Computation::at(const Dims& of_lengths) const {
  Computation bound = *this;
  if (lengths.empty()) return bound;
  bound.lengths.clear();
  bound.narrowed.clear();
  bound.expressions = {};
  const Dims values = expressions.with_values(of_lengths);
  for (OperandSpec& input : bound.inputs) {
    if (auto* spec = std::get_if<TensorSpec>(&input)) bind_lengths(*spec, values);
  }
  for (Step& step : bound.steps) bind_lengths(step.attributes, values);
  for (TensorSpec& spec : bound.outputs) bind_lengths(spec, values);
  return bound;
}

Computation Computation::for_any_numbers() const {
  Computation general = *this;
  general.literals.clear();
  general.hides_constants = true;
  return general;
}

std::map<std::string, std::shared_ptr<const Definition>> Computation::definitions() const {
  std::map<std::string, std::shared_ptr<const Definition>> used;
  for (const Step& step : steps) {
    if (step.users_row) used.emplace(step.op, step.users_row->definition);
  }
  return used;
}

std::vector<ir::Value> lower_step(ir::Graph& graph, const Computation::Step& step,
                                  const std::vector<ops::Argument>& values, int wave_size) {
  const ops::SharedOperator row = step.row();
  const ops::Operator& op = *row;
  return at_place(op.name, [&] {
    std::vector<ops::Argument> arguments;
    arguments.reserve(step.inputs.size());
    for (const std::size_t input : step.inputs) {
      const auto* value = std::get_if<ir::Value>(&arguments.emplace_back(values.at(input)));
      if (value != nullptr && graph[*value].is<ir::DataLength>())
        reject(
            "the length of input {} depends on the data; give the operator that makes it the "
            "attribute '{}'",
            arguments.size() - 1, graph[*value].as<ir::DataLength>()->attribute);
    }
    ops::Call call(op, graph, std::move(arguments), step.attributes);
    call.wave_size = wave_size;
    std::vector<ir::Value> results = op.lower(call);
    if (step.outputs && *step.outputs != results.size())
      reject("it has {} output(s), not {}", results.size(), *step.outputs);
    return results;
  });
}

ops::Argument lower_input(ir::Graph& graph, OperandSpec& spec, std::size_t index) {
  auto* tensor = std::get_if<TensorSpec>(&spec);
  if (tensor == nullptr) return ops::Bare{std::get<Scalar>(spec), index};
  *tensor = at_place(fmt::format("input {}", index), [&] { return normalise(*tensor); });
  return graph.input(index, *tensor);
}

ir::Program lower(const Computation& computation, int wave_size) {
  if (computation.steps.size() > limits::operators) {
    fail(ErrorKind::limit, "{} operators are past the limit of {}", computation.steps.size(),
         limits::operators);
  }
  ir::Program program{{computation.inputs, {}}, {}, {}};
  std::vector<ops::Argument> values;
  for (std::size_t i = 0; i < program.inputs.size(); ++i)
    values.push_back(lower_input(program.graph, program.inputs[i], i));
  for (const auto& [input, literal] : computation.literals) values[input] = ops::Bare{literal};
  for (const Scalar& constant : computation.constants) {
    values.emplace_back(computation.hides_constants ? ops::Bare{constant, values.size()}
                                                    : ops::Bare{constant});
  }
  for (std::size_t i = 0; i < computation.steps.size(); ++i) {
    program.graph.begin_call(i);
    program.results = at_place(computation.steps.size() > 1 ? fmt::format("ops[{}]", i) : "", [&] {
      return lower_step(program.graph, computation.steps[i], values, wave_size);
    });
    values.insert(values.end(), program.results.begin(), program.results.end());
  }
  program.graph.begin_call(std::nullopt);
  if (!computation.results.empty()) program.results.clear();
  for (const std::size_t result : computation.results) {
    const ops::Argument& value = values.at(result);
    program.results.push_back(
        ops::value_of(program.graph, value, ops::result_type(program.graph, {value})));
  }

  if (!computation.outputs.empty() && computation.outputs.size() != program.results.size()) {
    reject("the call has {} output(s), and was given {}", program.results.size(),
           computation.outputs.size());
  }
  for (std::size_t i = 0, end = program.results.size(); i < end; ++i) {
    const ir::Node& result = program.graph[program.results[i]];
    TensorSpec given{result.dtype, result.shape};
    if (!computation.outputs.empty()) given = computation.outputs[i];
    if (result.is<ir::DataLength>()) given = {given.dtype, result.shape};
    if (computation.names_lengths) given.shape = result.shape;
    add_output(program, i, at_place(fmt::format("output {}", i), [&] {
                 return checked_output(given, result);
               }));
  }
  program.outputs.resize(program.results.size(), normalise({DType::int64, {}}));
  return program;
}

}  // namespace kiln
