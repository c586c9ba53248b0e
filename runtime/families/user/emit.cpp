#include "runtime/families/user/emit.h"

#include <set>

#include "runtime/core/error.h"
#include "runtime/core/layout.h"
#include "runtime/core/overloaded.h"
#include "runtime/core/scalar.h"
#include "runtime/core/text.h"

namespace kiln {
namespace {

struct DeviceType {
  std::string_view name;
  std::string_view header{};
};

DeviceType device_type(DType dtype, bool cuda_halves) {
  switch (dtype) {
    case DType::boolean: return {"bool"};
    case DType::int8: return {"signed char"};
    case DType::int16: return {"short"};
    case DType::int32: return {"int"};
    case DType::int64: return {"long long"};
    case DType::uint8: return {"unsigned char"};
    case DType::uint16: return {"unsigned short"};
    case DType::uint32: return {"unsigned int"};
    case DType::uint64: return {"unsigned long long"};
    case DType::float16:
      return cuda_halves ? DeviceType{"__half", "cuda_fp16.h"}
                         : DeviceType{"kiln::f16", "kiln/platform.h"};
    case DType::bfloat16:
      return cuda_halves ? DeviceType{"__nv_bfloat16", "cuda_bf16.h"}
                         : DeviceType{"kiln::bf16", "kiln/platform.h"};
    case DType::float8_e4m3fn: return {"kiln::e4m3", "kiln/platform.h"};
    case DType::float8_e5m2: return {"kiln::e5m2", "kiln/platform.h"};
    case DType::float32: return {"float"};
    case DType::float64: break;
  }
  return {"double"};
}

Source instantiate(const UserCall& call, const Dims& values) {
  const Definition& definition = *call.definition;
  std::set<std::string_view> headers;
  const Overloaded spell{
      [](const std::string& text) { return text; },
      [&](const IntegerExpression& integer) { return std::to_string(integer.evaluate(values)); },
      [&](std::size_t index) {
        const DeviceType type = device_type(call.types[index], definition.has_cuda_halves);
        if (!type.header.empty()) headers.insert(type.header);
        return std::string(type.name);
      }};
  const auto filled_in = [&](const Definition::Pattern& pattern) {
    std::string text;
    for (const auto& piece : pattern) text += std::visit(spell, piece);
    return text;
  };

  Source source = definition.source;
  source.kernels = {at_place("kernel", [&] { return filled_in(definition.kernel); })};
  for (const Definition::Pattern& option : definition.options)
    source.options.push_back(at_place("options", [&] { return filled_in(option); }));
  if (!headers.empty())
    source.source.insert(0,
                         fmt::format("#include <{}>\n#line 1\n", join(headers, ">\n#include <")));
  return source;
}

void add_address(Kernel& kernel, const std::optional<View>& view) {
  if (view) {
    kernel.addresses.push_back(
        {kernel.words.size(), view->buffer, view->offset * bytes_per_element(view->dtype)});
  }
  kernel.words.push_back(0);
  kernel.unbound.types.emplace_back();
}

void add_number(Kernel& kernel, const Number& number) {
  if (number.input) kernel.numbers.push_back({kernel.words.size(), number});
  kernel.words.push_back(number.bits);
  kernel.unbound.types.emplace_back(number.dtype);
}

}  // namespace

Kernel emit_user(const UserCall& call, const UserConfig& config, const UserTensors& tensors) {
  Kernel kernel;
  kernel.source = instantiate(call, config.values);
  kernel.geometry = config.geometry;
  kernel.unbound.owner = call.definition->name;
  for (const Definition::Argument& argument : call.definition->arguments) {
    using Kind = Definition::Argument::Kind;
    switch (argument.kind) {
      case Kind::input: add_address(kernel, tensors.inputs[argument.index]); break;
      case Kind::output: add_address(kernel, tensors.outputs[argument.index]); break;
      case Kind::attribute: add_number(kernel, call.numbers[argument.index]); break;
      case Kind::number: add_number(kernel, number_of(argument.number)); break;
      case Kind::expression:
        add_number(kernel, number_of(at_place("arguments", [&] {
                     return argument.expression.evaluate(config.values);
                   })));
    }
  }
  return kernel;
}

}  // namespace kiln
