#include "runtime/ops/registry.h"

#include <algorithm>
#include <mutex>

#include "runtime/core/error.h"
#include "runtime/core/text.h"
#include "runtime/ops/gradient.h"
#include "runtime/ops/table.h"

namespace kiln::ops {
namespace {

struct BuiltinRegistry : Registry {
  BuiltinRegistry() {
    Table table;
    add_builtin_rows(table);
    for (Operator& op : table.rows) add(std::move(op));
  }
};

}  // namespace

const Operator& Registry::add(Operator op) {
  const std::unique_lock lock(mutex_);
  const auto check_free = [&](std::string_view name) {
    if (by_name_.contains(name)) reject("there is already an operator named {}", quote(name));
  };
  check_free(op.name);
  if (op.gradient.rule) check_free(backward_name(op));
  const Operator& added = insert(std::make_shared<const Operator>(std::move(op)));
  if (added.gradient.rule) insert(std::make_shared<const Operator>(backward_of(added)));
  return added;
}

void Registry::define(const SharedOperator& op) {
  const std::unique_lock lock(mutex_);
  insert(op);
}

const Operator& Registry::insert(SharedOperator op) {
  const auto [place, is_new] = by_name_.emplace(op->name, rows_.size());
  if (is_new) rows_.emplace_back();
  return *(rows_[place->second] = std::move(op));
}

SharedOperator Registry::find(std::string_view name) const {
  const std::shared_lock lock(mutex_);
  if (const auto found = by_name_.find(name); found != by_name_.end()) return rows_[found->second];
  std::vector<std::string_view> names;
  for (const SharedOperator& op : rows_) names.push_back(op->name);
  reject_unknown("operator", name, names);
}

SharedOperator Registry::find_users(std::string_view name) const {
  if (name.find('.') == std::string_view::npos) return nullptr;
  const std::shared_lock lock(mutex_);
  const auto found = by_name_.find(name);
  return found != by_name_.end() ? rows_[found->second] : nullptr;
}

std::vector<SharedOperator> Registry::all() const {
  const std::shared_lock lock(mutex_);
  std::vector<SharedOperator> listed = rows_;
  std::ranges::stable_sort(listed, {}, [](const SharedOperator& op) { return op->group; });
  return listed;
}

Registry& registry() {
  static BuiltinRegistry instance;
  return instance;
}

SharedOperator find_operator(std::string_view name) { return registry().find(name); }

}  // namespace kiln::ops
