#include "runtime/request/definition_scope.h"

#include <algorithm>

#include "runtime/core/scalar.h"
#include "runtime/core/text.h"
#include "runtime/user/source_text.h"

namespace kiln::request {
namespace {

std::string_view name_of(DefinitionScope::Role role) {
  constexpr std::array names = {"input",  "output",      "dtype",  "attribute",
                                "extent", "run of axes", "tunable"};
  return names.at(static_cast<std::size_t>(role));
}

}  // namespace

bool is_plain_name(std::string_view text) {
  return !text.empty() && (text[0] < '0' || text[0] > '9') &&
         std::ranges::all_of(text, is_word_letter);
}

DefinitionScope::DefinitionScope(Definition& definition) : definition_(definition) {
  definition_.slot_names = {"wave_size"};
  symbols_["wave_size"] = {Role::integer, Definition::wave_size_slot};
}

void DefinitionScope::declare(const Field& place, const std::string& name, const Symbol& symbol) {
  if (!is_plain_name(name))
    place.reject("{} is not a name; use letters, digits and _, with no digit first", quote(name));
  if (!symbols_.emplace(name, symbol).second) place.reject("the name {} is taken", quote(name));
}

std::size_t DefinitionScope::add_slot(const Field& place, const std::string& name, Role role) {
  const std::size_t slot = definition_.slot_names.size();
  definition_.slot_names.push_back(name);
  if (name.ends_with(')') || name == "...") {
    symbols_.emplace(name, Symbol{role, slot});
  } else {
    declare(place, name, {role, slot});
  }
  return slot;
}

std::optional<DefinitionScope::Symbol> DefinitionScope::find(const std::string& name) const {
  const auto found = symbols_.find(name);
  return found != symbols_.end() ? std::optional(found->second) : std::nullopt;
}

std::size_t DefinitionScope::index_of(const Field& place, const std::string& name,
                                      Role role) const {
  if (const auto symbol = find(name); symbol && symbol->role == role) return symbol->index;
  std::vector<std::string_view> names;
  for (const auto& [known, symbol] : symbols_) {
    if (symbol.role == role) names.push_back(known);
  }
  return at_place(place.place(),
                  [&]() -> std::size_t { reject_unknown(name_of(role), name, names); });
}

std::size_t DefinitionScope::slot_of(const std::string& name, For use) {
  const std::optional<Symbol> symbol = find(name);
  if (!symbol) {
    std::vector<std::string_view> names;
    for (const auto& known : symbols_) names.push_back(known.first);
    reject_unknown("name", name, names);
  }
  switch (symbol->role) {
    case Role::input:
    case Role::output: reject("{0} is a tensor; size({0}) is its count of elements", name);
    case Role::type: reject("{0} is a dtype; sizeof({0}) is its size in bytes", name);
    case Role::tunable:
      if (use == For::shape)
        reject("a shape is the same for every tuning, so it cannot use {}", name);
      [[fallthrough]];
    case Role::integer:
    case Role::axes: return symbol->index;
    case Role::attribute: break;
  }
  Definition::Attribute& attribute = definition_.attributes[symbol->index];
  if (attribute.fallback &&
      kind_of(std::get<Scalar>(attribute.fallback->value())) == Kind::floating)
    reject("the attribute {} is a float, which can only be an argument by itself", name);
  if (!attribute.slot) {
    attribute.slot = definition_.slot_names.size();
    definition_.slot_names.push_back(name);
  }
  return *attribute.slot;
}

IntegerExpression DefinitionScope::parse(const Field& place, std::string_view text, For use) {
  return at_place(place.place(), [&] {
    IntegerExpression parsed(text, [&](const std::string& name) { return slot_of(name, use); });
    if (parsed.is_constant()) parsed.evaluate({});
    return parsed;
  });
}

IntegerExpression DefinitionScope::expression(const Field& field, For use) {
  return field.is_text() ? parse(field, field.text(), use) : field.integer();
}

Definition::Pattern DefinitionScope::pattern(const Field& place, std::string_view text) {
  Definition::Pattern pieces;
  for (;;) {
    pieces.emplace_back(std::string(take(text, text.find_first_of("{}"))));
    if (text.empty()) return pieces;
    if (text.starts_with("{{") || text.starts_with("}}")) {
      pieces.emplace_back(std::string(1, take(text, 2)[0]));
      continue;
    }
    const std::string_view braced = take_through(text, "}");
    if (!braced.starts_with('{') || !braced.ends_with('}'))
      place.reject("its braces do not match; write {{{{ or }}}} for a brace itself");
    const std::string_view inner = braced.substr(1, braced.size() - 2);
    if (const auto symbol = find(join(split(inner, " "), " "));
        symbol && symbol->role == Role::type) {
      pieces.emplace_back(std::in_place_type<std::size_t>, symbol->index);
    } else {
      pieces.emplace_back(parse(place, inner, For::launch));
    }
  }
}

}  // namespace kiln::request
