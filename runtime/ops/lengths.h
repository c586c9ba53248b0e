// Named lengths. A computation holds a marker wherever one stands, until it is bound to values.
#pragma once

#include <kiln/operand.h>

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/user/integer_expression.h"

namespace kiln {

/// Both ends are included.
struct NamedLength {
  std::string name;
  std::int64_t least;
  std::int64_t most;
};

/// Refuses a bad name or range, and a name that is among the `earlier` ones.
void check_length(const NamedLength& length, std::span<const NamedLength> earlier);

/// Refuses an unknown name.
std::size_t index_of_length(std::string_view name, std::span<const NamedLength> lengths);

/// The marker of the length with this index, and the way back for one of the first `count`.
std::int64_t marker_of(std::size_t length);
std::optional<std::size_t> length_marked_by(std::int64_t number, std::size_t count);

Dims longest(std::span<const NamedLength> lengths);
/// As in `n = 8, m = 3`.
std::string to_string(std::span<const NamedLength> lengths, const Dims& values);

/// Arithmetic on lengths, such as `2 * n + 1`. Each has a marker, and stands wherever a name can.
class LengthExpressions {
 public:
  /// Equal texts share a marker, and a lone name has its length's.
  std::int64_t marker_for(const std::string& text, std::span<const NamedLength> lengths);
  /// Null for any other number.
  const IntegerExpression* marked_by(std::int64_t number) const;

  /// What every marker stands for, given the value of each length.
  Dims with_values(Dims lengths) const;
  /// The same for one number, which need be no marker.
  std::int64_t value_of(std::int64_t number, const Dims& lengths) const;

 private:
  std::vector<IntegerExpression> expressions_;
  std::map<std::string, std::int64_t> markers_;
};

/// These put each length's value in place of its marker.
void bind_lengths(TensorSpec& spec, const Dims& values);
void bind_lengths(Attributes& attributes, const Dims& values);

}  // namespace kiln
