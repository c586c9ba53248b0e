// Where operators are registered, and found by name.
#pragma once

#include <map>
#include <shared_mutex>
#include <string_view>
#include <vector>

#include "runtime/ops/operator.h"

namespace kiln::ops {

/// Any thread may add and find.
class Registry {
 public:
  /// Also adds the operator's _backward, if it has a gradient. Refuses a name that is taken.
  /// The text that the row's views refer to must outlive the registry.
  const Operator& add(Operator op);
  /// A user's operator. It takes the place of any of the same name, which lasts while it is held.
  void define(const SharedOperator& op);

  /// Refuses an unknown name.
  SharedOperator find(std::string_view name) const;
  /// Null unless it is a user's. For one of Kiln's names, it takes no lock.
  SharedOperator find_users(std::string_view name) const;

  /// By group, and within a group in the order that their names were added.
  std::vector<SharedOperator> all() const;

 private:
  const Operator& insert(SharedOperator op);

  mutable std::shared_mutex mutex_;
  std::vector<SharedOperator> rows_;
  /// Their indices.
  std::map<std::string, std::size_t, std::less<>> by_name_;
};

/// The one that find_operator() asks. It starts with Kiln's own operators.
Registry& registry();

}  // namespace kiln::ops
