#include "runtime/ops/user_operator.h"

#include <algorithm>
#include <map>

#include "runtime/core/error.h"
#include "runtime/core/layout.h"
#include "runtime/core/overloaded.h"
#include "runtime/core/scalar.h"
#include "runtime/core/text.h"
#include "runtime/ops/formula/typing.h"
#include "runtime/user/definition.h"

namespace kiln::ops {
namespace {

using Extent = Definition::Extent;

bool is_dtype(const Definition::Attribute& attribute) {
  return attribute.fallback && std::holds_alternative<std::string>(attribute.fallback->value());
}

/// Gives a definition's names their values, from one call.
class Binding {
 public:
  explicit Binding(Call& call)
      : call_(call),
        definition_(*call.op.definition),
        values_(definition_.slot_names.size()),
        types_(definition_.types.size()) {}

  Values lower() {
    values_[Definition::wave_size_slot] = call_.wave_size;
    for (const Definition::Attribute& attribute : definition_.attributes)
      at_place(attribute.name, [&] { bind(attribute); });
    Values inputs;
    for (std::size_t i = 0; i < definition_.inputs.size(); ++i) inputs.push_back(bind_input(i));
    for (std::size_t i = 0; i < inputs.size(); ++i) check(definition_.inputs[i], inputs[i]);
    std::vector<TensorSpec> outputs;
    for (const Definition::Tensor& output : definition_.outputs)
      outputs.push_back(at_place(output.name, [&] { return spec_of(output, inputs); }));
    return add_nodes(inputs, outputs);
  }

 private:
  void bind(const Definition::Attribute& attribute) {
    if (is_dtype(attribute)) {
      const auto type =
          std::ranges::find(definition_.types, attribute.name, &Definition::Type::name);
      bind_type(static_cast<std::size_t>(type - definition_.types.begin()),
                parse_dtype(call_.word(attribute.name)));
      numbers_.emplace_back();
      return;
    }
    const Scalar& number = call_.number(attribute.name);
    numbers_.push_back(number_of(number));
    if (attribute.slot)
      values_[*attribute.slot] = static_cast<std::int64_t>(encode(number, DType::int64));
  }

  void bind_type(std::size_t index, DType dtype) {
    const Definition::Type& type = definition_.types[index];
    if (types_[index]) return;
    if (!type.allowed.empty() && std::ranges::count(type.allowed, dtype) == 0) {
      std::vector<std::string_view> names;
      for (const DType allowed : type.allowed) names.push_back(name_of(allowed));
      reject("{} is {}, and must be one of {}", type.name, name_of(dtype), join(names));
    }
    types_[index] = dtype;
    values_[type.size_slot] = bytes_per_element(dtype);
  }

  /// A name keeps its first value. check() then refuses any input that disagrees.
  Value bind_input(std::size_t index) {
    const Definition::Tensor& input = definition_.inputs[index];
    const auto* type = std::get_if<std::size_t>(&input.dtype);
    const bool is_bare = std::holds_alternative<Bare>(call_.arguments[index]);
    const Value value = is_bare && (type == nullptr || types_[*type])
                            ? value_of(call_.graph, call_.arguments[index], dtype_of(input))
                            : call_.tensor(index);
    if (type != nullptr) at_place(input.name, [&] { bind_type(*type, call_.dtype(value)); });

    const Dims& shape = call_.shape(value);
    const bool has_run = std::ranges::count(input.shape, Extent::Kind::axes, &Extent::kind) > 0;
    const std::ptrdiff_t in_run = std::ssize(shape) - std::ssize(input.shape) + 1;
    if (has_run ? in_run < 0 : in_run != 1) refuse_shape(input, shape, "");
    auto next = shape.begin();
    for (const Extent& extent : input.shape) {
      const auto first =
          std::exchange(next, next + (extent.kind == Extent::Kind::axes ? in_run : 1));
      if (extent.kind == Extent::Kind::expression) continue;
      values_[extent.slot] =
          element_count(extents_.try_emplace(extent.slot, first, next).first->second);
    }
    values_[input.size_slot] = element_count(shape);
    return value;
  }

  [[noreturn]] void refuse_shape(const Definition::Tensor& input, const Dims& given,
                                 std::string_view wanted) const {
    std::vector<std::string> extents;
    for (const Extent& extent : input.shape) {
      const std::string& name = definition_.slot_names[extent.slot];
      extents.push_back(extent.kind == Extent::Kind::expression ? extent.expression.text()
                        : extent.kind == Extent::Kind::axes && name != "..." ? name + "..."
                                                                             : name);
    }
    reject("{} has the shape {}, and must have [{}]{}", input.name, to_string(given), join(extents),
           wanted);
  }

  DType dtype_of(const Definition::Tensor& tensor) const {
    const auto* type = std::get_if<std::size_t>(&tensor.dtype);
    return type != nullptr ? types_[*type].value() : std::get<DType>(tensor.dtype);
  }

  Dims shape_of(const Definition::Tensor& tensor) const {
    Dims shape;
    for (const Extent& extent : tensor.shape) {
      if (extent.kind == Extent::Kind::expression) {
        shape.push_back(extent.expression.evaluate(values_));
      } else {
        std::ranges::copy(extents_.at(extent.slot), std::back_inserter(shape));
      }
    }
    return shape;
  }

  void check(const Definition::Tensor& input, Value value) const {
    if (call_.dtype(value) != dtype_of(input)) {
      reject("{} is {}, and must be {} here", input.name, name_of(call_.dtype(value)),
             name_of(dtype_of(input)));
    }
    if (const Dims wanted = shape_of(input); call_.shape(value) != wanted)
      refuse_shape(input, call_.shape(value), ", which is " + to_string(wanted) + " here");
  }

  TensorSpec spec_of(const Definition::Tensor& output, const Values& inputs) {
    TensorSpec spec{dtype_of(output), shape_of(output)};
    check_shape(spec.shape, spec.dtype);
    values_[output.size_slot] = element_count(spec.shape);
    if (const auto* number = std::get_if<Scalar>(&output.initial))
      encode_checked(*number, spec.dtype);
    const auto* input = std::get_if<std::size_t>(&output.initial);
    if (input != nullptr &&
        (call_.dtype(inputs[*input]) != spec.dtype || call_.shape(inputs[*input]) != spec.shape))
      reject("it starts as {}, so it must have that dtype and shape",
             definition_.inputs[*input].name);
    return spec;
  }

  /// The node has only the tensors that have elements.
  Values add_nodes(Values inputs, const std::vector<TensorSpec>& outputs) {
    UserCall bound{call_.op.definition, values_, {}, numbers_};
    for (const std::optional<DType>& type : types_) bound.types.push_back(type.value());
    ir::Opaque opaque{std::move(bound), outputs};
    std::erase_if(inputs, [&](Value input) { return element_count(call_.shape(input)) == 0; });
    std::erase_if(opaque.outputs,
                  [](const TensorSpec& spec) { return element_count(spec.shape) == 0; });
    const Values written = opaque.outputs.empty() ? Values() : call_.graph.opaque(opaque, inputs);
    Values results;
    auto next = written.begin();
    for (const TensorSpec& spec : outputs) {
      results.push_back(element_count(spec.shape) > 0
                            ? *next++
                            : call_.graph.add({spec.dtype, spec.shape, ir::Empty{}}));
    }
    return results;
  }

  Call& call_;
  const Definition& definition_;
  Dims values_;
  std::vector<std::optional<DType>> types_;
  /// By slot: one extent, or a run of them.
  std::map<std::size_t, Dims> extents_;
  std::vector<Number> numbers_;
};

AttributeRule rule_for(const Definition::Attribute& attribute) {
  const auto* number =
      attribute.fallback ? std::get_if<Scalar>(&attribute.fallback->value()) : nullptr;
  const bool is_flag = number != nullptr && kind_of(*number) == Kind::boolean;
  const Type type = is_dtype(attribute) ? Type::dtype
                    : is_flag           ? Type::flag
                    : attribute.slot    ? Type::integer
                                        : Type::number;
  return {attribute.name, type, attribute.fallback, !attribute.fallback};
}

}  // namespace

SharedOperator user_operator(const std::shared_ptr<const Definition>& definition) {
  Operator row{.name = definition->name,
               .summary = definition->summary,
               .lower = [](Call& call) { return Binding(call).lower(); },
               .group = Group::user,
               .error = {0, "against your kernel, as it computes"},
               .takes_float8 = true,
               .definition = definition};
  for (const Definition::Tensor& input : definition->inputs) row.inputs.push_back(input.name);
  for (const Definition::Attribute& attribute : definition->attributes)
    row.attributes.push_back(rule_for(attribute));
  if (!definition->inputs.empty()) {
    std::visit(Overloaded{[&](DType dtype) { row.only = {dtype}; },
                          [&](std::size_t type) { row.only = definition->types[type].allowed; }},
               definition->inputs[0].dtype);
  }
  return std::make_shared<const Operator>(std::move(row));
}

}  // namespace kiln::ops
