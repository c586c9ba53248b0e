// What the files of builtin/ write their rows with.
#pragma once

#include <deque>
#include <initializer_list>

#include "runtime/ops/operator.h"

namespace kiln::ops {

/// The bound of what adds up many terms.
constexpr ErrorBound accumulated(1, "plus 16 epsilons of the terms' size");

/// Adds facts to a row, in a chain of calls.
class Row {
 public:
  explicit Row(Operator& op) : op_(op) {}

  Row& takes(Accepts dtypes);
  Row& takes_float8();
  Row& error(const ErrorBound& bound);
  Row& backward(Gradient gradient, const ErrorBound& bound = by_differences);
  /// See Gradient::linear. It follows backward().
  Row& linear();
  /// The first of a chain replaces the samples that the row came with.
  Row& sample(std::initializer_list<SampleInput> inputs,
              std::initializer_list<SampleAttribute> attributes = {},
              const std::optional<SampleInput>& g = {});

 private:
  Operator& op_;
  bool has_own_samples_ = false;
};

/// Rows on their way to the registry.
struct Table {
  Row add(Operator op);
  Row add(std::string_view name, std::string_view summary,
          std::initializer_list<std::string_view> inputs, std::vector<AttributeRule> attributes,
          Lowering lower);

  /// Of the rows that are added next.
  Group group = Group::custom;
  std::deque<Operator> rows;
};

/// Calls `add_NAME_rows(table)` for each file builtin/NAME.cpp. The build writes it, since a static
/// library would drop a file that only registered itself.
void add_builtin_rows(Table& table);

}  // namespace kiln::ops
