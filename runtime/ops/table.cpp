#include "runtime/ops/table.h"

namespace kiln::ops {

Row& Row::takes(Accepts dtypes) {
  op_.accepts = dtypes;
  return *this;
}

Row& Row::takes_float8() {
  op_.takes_float8 = true;
  return *this;
}

Row& Row::error(const ErrorBound& bound) {
  op_.error = bound;
  return *this;
}

Row& Row::backward(Gradient gradient, const ErrorBound& bound) {
  op_.gradient = std::move(gradient);
  op_.gradient.error = bound;
  return *this;
}

Row& Row::linear() {
  op_.gradient.linear = true;
  return *this;
}

Row& Row::sample(std::initializer_list<SampleInput> inputs,
                 std::initializer_list<SampleAttribute> attributes,
                 const std::optional<SampleInput>& g) {
  if (!std::exchange(has_own_samples_, true)) op_.samples.clear();
  op_.samples.push_back({inputs, attributes, g});
  return *this;
}

Row Table::add(Operator op) {
  op.group = group;
  return Row(rows.emplace_back(std::move(op)));
}

Row Table::add(std::string_view name, std::string_view summary,
               std::initializer_list<std::string_view> inputs,
               std::vector<AttributeRule> attributes, Lowering lower) {
  return add(
      {std::string(name), std::string(summary), inputs, std::move(attributes), std::move(lower)});
}

}  // namespace kiln::ops
