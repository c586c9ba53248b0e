#pragma once

#include "runtime/ops/lengths.h"
#include "runtime/request/json.h"

namespace kiln::request {

/// The two ends of a range, which may be given as one value.
std::pair<std::int64_t, std::int64_t> read_range(const Field& given);

/// A request's `lengths`, and the integers in which their names may stand.
class LengthReader {
 public:
  /// It adds the arithmetic on ranges that it meets to `expressions`.
  LengthReader(const std::optional<Field>& lengths, LengthExpressions& expressions);

  bool is_empty() const { return all_.empty(); }
  /// Those that have a range. One that has a value is simply that value.
  const std::vector<NamedLength>& ranges() const { return ranges_; }

  /// Whether it is text in which a length is named.
  bool names_any(const Field& field) const;
  /// An integer, a name or an expression, or a list of them. One of a range gives its marker.
  std::int64_t integer(const Field& field) const;
  Dims integers(const Field& field) const;
  /// The same list with each range at its end.
  Dims longest(const Field& field) const;

 private:
  /// With its value in place of each name that has only one.
  std::string with_fixed_values(std::string_view text) const;

  LengthExpressions& expressions_;
  std::vector<NamedLength> all_;
  std::vector<NamedLength> ranges_;
};

}  // namespace kiln::request
