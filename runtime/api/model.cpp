#include "runtime/request/model.h"

#include <kiln/model.h>

#include <algorithm>

#include "runtime/api/loading.h"
#include "runtime/api/runtime.h"
#include "runtime/core/handles.h"
#include "runtime/core/layout.h"
#include "runtime/core/text.h"
#include "runtime/engine/folded.h"

namespace kiln {

struct detail::ModelState {
  /// What no length changes.
  struct Loaded {
    Runtime runtime;
    /// The plan's, in order. State is among its inputs, and takes the outputs that follow these.
    std::vector<request::Input> inputs;
    std::vector<request::Output> outputs;
    std::vector<std::size_t> updated;
    ByName<Tensor> state{};
  };

  std::shared_ptr<const Loaded> loaded;
  Plan plan;
};

namespace {

using Loaded = detail::ModelState::Loaded;

std::vector<Operand> in_order(const Loaded& model, const ByName<Operand>& given) {
  std::vector<Operand> operands;
  operands.reserve(model.inputs.size());
  const request::Input* missing = nullptr;
  std::vector<std::string_view> names;
  for (const request::Input& input : model.inputs) {
    if (input.is_state) {
      operands.emplace_back(model.state.find(input.name)->second);
      continue;
    }
    names.push_back(input.name);
    const auto found = given.find(input.name);
    if (found == given.end()) missing = &input;
    if (found != given.end()) operands.push_back(found->second);
  }
  if (missing == nullptr && given.size() == names.size()) return operands;
  for (const auto& each : given) {
    if (model.state.contains(each.first)) reject("{} is state, and no input", quote(each.first));
    if (std::ranges::count(names, each.first) == 0) reject_unknown("input", each.first, names);
  }
  reject("the input {} is missing", quote(missing->name));
}

/// A launch checks these too, but knows no names.
void check_by_name(const Loaded& model, const Plan& plan, List<Operand> operands) {
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const auto* wanted = std::get_if<TensorSpec>(&state_of(plan).inputs[i]);
    const auto* given = std::get_if<Tensor>(&operands[i]);
    if (wanted == nullptr ? given == nullptr : given != nullptr && serves(given->spec(), *wanted))
      continue;
    reject("the input {} is {}, but the model takes {}", quote(model.inputs[i].name),
           given != nullptr ? to_string(given->spec()) : "a number",
           wanted != nullptr ? to_string(*wanted) : "a number");
  }
}

}  // namespace

Model::Model(const Runtime& runtime, const std::filesystem::path& folder) {
  request::Request request = request::read_model(absolute(folder), runtime.device().wave_size);
  at_place(folder.string(), [&] {
    for (const request::Input& input : request.inputs) {
      if (input.is_constant || input.is_state) require_values(input, *request.files);
    }
    require_room(request, runtime.device());
  });
  const Computation folded = fold(request.computation, state_of(runtime).driver->target());
  const Plan plan = prepare_plan(runtime, folded);
  load_constants(runtime, request, folded);

  request.inputs.resize(request.inputs.size() - folded.frozen);
  Loaded loaded{runtime, std::move(request.inputs), std::move(request.outputs), request.updated};
  for (request::Output& output : loaded.outputs) {
    if (output.in_place) output.name = loaded.inputs[*output.in_place].name;
  }
  for (const std::size_t index : loaded.updated) {
    const request::Input& input = loaded.inputs[index];
    loaded.state[input.name] = allocate_as(runtime, std::get<TensorSpec>(input.spec));
    fill(loaded.state[input.name], input, *request.files);
  }
  detail::HandleAccess::of(*this) = std::make_shared<const detail::ModelState>(
      detail::ModelState{std::make_shared<const Loaded>(std::move(loaded)), plan});
}

ByName<OperandSpec> Model::inputs() const {
  const auto& [loaded, plan] = state_of(*this);
  ByName<OperandSpec> specs;
  for (std::size_t i = 0; i < loaded->inputs.size(); ++i) {
    if (!loaded->inputs[i].is_state)
      specs.emplace(loaded->inputs[i].name, state_of(plan).inputs[i]);
  }
  return specs;
}

ByName<TensorSpec> Model::outputs() const {
  const auto& [loaded, plan] = state_of(*this);
  ByName<TensorSpec> specs;
  for (std::size_t i = 0; i < loaded->outputs.size(); ++i)
    specs.emplace(loaded->outputs[i].name, plan.outputs()[i]);
  return specs;
}

ByName<Tensor> Model::run(
    const ByName<Operand>& inputs, const Stream& stream,
    const std::function<Tensor(std::string_view, const TensorSpec&)>& make_output) const {
  const auto& [loaded, any_length] = state_of(*this);
  const std::vector<Operand> operands = in_order(*loaded, inputs);
  const Plan plan = any_length.at(any_length.lengths_of(operands));
  check_by_name(*loaded, plan, operands);

  ByName<Tensor> named;
  std::vector<Tensor> outputs;
  outputs.reserve(plan.outputs().size());
  for (const request::Output& output : loaded->outputs) {
    const TensorSpec& spec = plan.outputs()[outputs.size()];
    named[output.name] =
        outputs.emplace_back(output.in_place ? std::get<Tensor>(operands[*output.in_place])
                             : make_output   ? make_output(output.name, spec)
                                             : loaded->runtime.empty(spec, stream));
  }
  for (const std::size_t input : loaded->updated)
    outputs.push_back(std::get<Tensor>(operands[input]));
  plan.launch(operands, outputs, stream);
  return named;
}

Model Model::at(const Lengths& lengths) const {
  const auto& [loaded, plan] = state_of(*this);
  return make_handle<Model>(
      std::make_shared<const detail::ModelState>(detail::ModelState{loaded, plan.at(lengths)}));
}

const ByName<Tensor>& Model::state() const { return state_of(*this).loaded->state; }

void Model::reset(const Stream& stream) const {
  const Loaded& loaded = *state_of(*this).loaded;
  // The files may have changed since.
  request::SafetensorsFiles files;
  for (const std::size_t index : loaded.updated) require_values(loaded.inputs[index], files);
  (stream ? stream : loaded.runtime.default_stream()).synchronize();
  for (const std::size_t index : loaded.updated)
    fill(loaded.state.at(loaded.inputs[index].name), loaded.inputs[index], files);
}

}  // namespace kiln
