// The names that a definition declares, and the expressions and patterns that use them.
#pragma once

#include <map>

#include "runtime/request/json.h"
#include "runtime/user/definition.h"

namespace kiln::request {

bool is_plain_name(std::string_view text);

class DefinitionScope {
 public:
  enum class Role { input, output, type, attribute, integer, axes, tunable };

  struct Symbol {
    Role role;
    /// For the last three roles a slot; else among the definition's list of that role.
    std::size_t index;
  };

  /// An output's shape cannot depend on a tunable parameter.
  enum class For { shape, launch };

  explicit DefinitionScope(Definition& definition);

  /// Refuses a name that is bad or taken. `place` is where it stands.
  void declare(const Field& place, const std::string& name, const Symbol& symbol);
  /// Declares an integer, which may be `size(x)` or the like, and returns its slot.
  std::size_t add_slot(const Field& place, const std::string& name, Role role = Role::integer);
  std::optional<Symbol> find(const std::string& name) const;
  /// Refuses a name that does not have this role.
  std::size_t index_of(const Field& place, const std::string& name, Role role) const;

  /// From text or an integer.
  IntegerExpression expression(const Field& field, For use);
  Definition::Pattern pattern(const Field& place, std::string_view text);

 private:
  IntegerExpression parse(const Field& place, std::string_view text, For use);
  std::size_t slot_of(const std::string& name, For use);

  Definition& definition_;
  std::map<std::string, Symbol> symbols_;
};

}  // namespace kiln::request
