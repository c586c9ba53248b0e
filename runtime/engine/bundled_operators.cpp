#include "runtime/engine/bundled_operators.h"

#include "runtime/ops/registry.h"
#include "runtime/request/definition.h"

namespace kiln {

void define_bundled_operators(const BinaryStore& store, const Log& log) {
  for (const auto& [label, json] : store.bundle_notes().fields()) {
    if (!label.starts_with(definition_label) ||
        ops::registry().find_users(label.substr(definition_label.size())))
      continue;
    try {
      for (const ops::SharedOperator& row : request::read_definitions(
               request::Field::parse(json), {}, request::SourceText::stands_alone))
        ops::registry().define(row);
    } catch (const Error& error) {
      log.warn(fmt::format("ignoring an operator of the bundle: {}", error.what()));
    }
  }
}

}  // namespace kiln
