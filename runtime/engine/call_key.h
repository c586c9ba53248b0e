#pragma once

#include <kiln/operand.h>
#include <spdlog/fmt/fmt.h>

#include <cstring>
#include <string_view>

#include "runtime/core/scalar.h"
#include "runtime/families/tunables.h"
#include "runtime/ops/computation.h"
#include "runtime/user/definition.h"

namespace kiln {

/// Bytes that are equal for two calls only if one plan serves both. It is built on every call by
/// name, so it stays on the stack.
class CallKey {
 public:
  CallKey(std::string_view op, const ops::SharedOperator& users_row, List<Operand> inputs,
          const Attributes& attributes, List<Tensor> outputs) {
    add_all(identity(op, users_row), inputs, attributes, outputs);
  }

  /// Its lengths are bound.
  explicit CallKey(const Computation& computation) {
    add_all(std::string_view(), computation.inputs, computation.steps, computation.results,
            computation.outputs, computation.constants, computation.literals,
            computation.tuning.has_value(), computation.tuning.value_or(Tuning()),
            computation.names_lengths);
  }

  std::string_view bytes() const { return {buffer_.data(), buffer_.size()}; }

 private:
  /// A user's name may be defined again.
  static std::string_view identity(std::string_view op, const ops::SharedOperator& users_row) {
    return users_row ? users_row->definition->digest : op;
  }

  /// Unlike the buffer's own append, this is inlined.
  char* grow(std::size_t bytes) {
    buffer_.resize(buffer_.size() + bytes);
    return buffer_.end() - bytes;
  }

  template <class... Parts>
  void add_all(const Parts&... parts) {
    (add(parts), ...);
  }

  template <class T>
  void add(const T& part) {
    if constexpr (std::is_scalar_v<T>) {
      std::memcpy(grow(sizeof part), &part, sizeof part);
    } else {
      add(part.size());
      for (const auto& item : part) add(item);
    }
  }

  void add(std::string_view text) {
    add(text.size());
    text.copy(grow(text.size()), text.size());
  }
  void add(const Dims& dims) {
    add(std::string_view(reinterpret_cast<const char*>(dims.data()), dims.size() * sizeof dims[0]));
  }
  void add(const Tensor& tensor) { add(tensor.spec()); }
  void add(const TensorSpec& spec) { add_all(spec.dtype, spec.align, spec.shape, spec.strides); }
  void add(const Scalar& number) { add(number.value()); }
  void add(const Attributes::value_type& attribute) {
    add_all(std::string_view(attribute.first), attribute.second.value());
  }
  void add(const Tuning::value_type& setting) {
    add_all(std::string_view(setting.first), std::string_view(setting.second));
  }
  void add(const std::pair<const std::size_t, Scalar>& literal) {
    add_all(literal.first, literal.second);
  }
  void add(const Computation::Step& step) {
    add_all(identity(step.op, step.users_row), step.inputs, step.attributes,
            step.outputs.value_or(0));
  }

  template <class... Alternatives>
  void add(const std::variant<Alternatives...>& either) {
    add(static_cast<char>(either.index()));
    std::visit([this](const auto& value) { this->add(value); }, either);
  }

  /// An operand. A number's value is a launch argument, so only its kind counts.
  template <class AnyTensor>
  void add(const std::variant<AnyTensor, Scalar>& operand) {
    const auto* number = std::get_if<Scalar>(&operand);
    add(number != nullptr ? static_cast<char>(kind_of(*number)) : 'T');
    if (number == nullptr) add(std::get<AnyTensor>(operand));
  }

  fmt::basic_memory_buffer<char, 1024> buffer_;
};

}  // namespace kiln
