#include "runtime/families/user/user.h"

#include "runtime/core/error.h"
#include "runtime/core/layout.h"
#include "runtime/core/scalar.h"
#include "runtime/families/access.h"
#include "runtime/families/map/map.h"
#include "runtime/families/scatter/emit.h"
#include "runtime/families/user/emit.h"

namespace kiln {
namespace {

/// Each tensor's place among the operands, which leave out the empty ones.
std::vector<std::optional<std::size_t>> places_of(const std::vector<Definition::Tensor>& tensors,
                                                  const UserCall& call) {
  std::vector<std::optional<std::size_t>> places(tensors.size());
  for (std::size_t i = 0, next = 0; i < tensors.size(); ++i) {
    if (call.values[tensors[i].size_slot] > 0) places[i] = next++;
  }
  return places;
}

bool is_passed(std::size_t input, const Definition& definition) {
  return std::ranges::any_of(definition.arguments, [&](const Definition::Argument& argument) {
    return argument.kind == Definition::Argument::Kind::input && argument.index == input;
  });
}

/// As a vector, which is all that a copy or a fill needs to know.
Placed flattened(Placed tensor) {
  tensor.view.strides = {1};
  return {{element_count(tensor.shape)}, tensor.view};
}

Kernel plan_fill(const Placed& output, const Scalar& number, const Planning& planning) {
  const DType dtype = output.view.dtype;
  Expression constant{
      {{Expression::Term::Kind::number, dtype}}, {{dtype, encode(number, dtype)}}, {0}};
  return plan_map({output.shape, {}, {output.view}, std::move(constant)}, planning);
}

Kernel plan_copy(const Placed& from, const View& to, const Planning& planning) {
  return plan_map(copy_problem(from.shape, from.view, to), planning);
}

Kernel plan_copy_unless_in_place(const Placed& from, const View& to, const Planning& planning) {
  const Placed matrix{{1, from.shape[0]}, from.view};
  return emit_copy_unless_in_place({{matrix}, {{matrix.shape, to}}},
                                   replace_rows_config(matrix, to, to, planning.target), planning);
}

Kernels plan_with_helpers(const UserCall& call, const Operands& operands, const Planning& planning,
                          Scratch& scratch) {
  const Definition& definition = *call.definition;
  const UserConfig config = user_config(call, planning);
  Tunables untuned;
  const Planning helping{planning.target, planning.exact, untuned};
  // Kernels load float4 and the like from what they are given, as they may from any allocation.
  const auto aligned = [&](const Placed& tensor) {
    const std::int64_t width = widest_pack(tensor.view.dtype);
    return starts_aligned(tensor.view, width) ? tensor.view
                                              : scratch.allocate(tensor.view.dtype, tensor.shape);
  };

  Kernels kernels;
  UserTensors handed;
  const auto inputs = places_of(definition.inputs, call);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    std::optional<View>& view = handed.inputs.emplace_back();
    if (!inputs[i] || !is_passed(i, definition)) continue;
    const Placed input = flattened(operands.inputs[*inputs[i]]);
    view = aligned(input);
    if (*view != input.view) kernels.push_back(plan_copy(input, *view, helping));
  }

  Kernels copies_back;
  const auto outputs = places_of(definition.outputs, call);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    std::optional<View>& view = handed.outputs.emplace_back();
    if (!outputs[i]) continue;
    const Placed output = flattened(operands.outputs[*outputs[i]]);
    view = aligned(output);
    const Placed written{output.shape, *view};
    if (*view != output.view) copies_back.push_back(plan_copy(written, output.view, helping));
    const auto& initial = definition.outputs[i].initial;
    if (const auto* number = std::get_if<Scalar>(&initial))
      kernels.push_back(plan_fill(written, *number, helping));
    if (const auto* input = std::get_if<std::size_t>(&initial)) {
      kernels.push_back(plan_copy_unless_in_place(
          flattened(operands.inputs[inputs[*input].value()]), *view, helping));
    }
  }

  if (volume(config.geometry.grid) > 0) kernels.push_back(emit_user(call, config, handed));
  std::ranges::move(copies_back, std::back_inserter(kernels));
  return kernels;
}

}  // namespace

std::vector<std::pair<std::size_t, std::size_t>> updated_operands(const UserCall& call) {
  const Definition& definition = *call.definition;
  const auto inputs = places_of(definition.inputs, call);
  const auto outputs = places_of(definition.outputs, call);
  std::vector<std::pair<std::size_t, std::size_t>> pairs;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const auto* input = std::get_if<std::size_t>(&definition.outputs[i].initial);
    if (input != nullptr && outputs[i] && !is_passed(*input, definition))
      pairs.emplace_back(inputs[*input].value(), *outputs[i]);
  }
  return pairs;
}

Kernels plan_user(const UserCall& call, const Operands& operands, const Planning& planning,
                  Scratch& scratch) {
  return at_place(call.definition->name,
                  [&] { return plan_with_helpers(call, operands, planning, scratch); });
}

}  // namespace kiln
