#include <kiln/define.h>

#include "runtime/ops/registry.h"
#include "runtime/request/definition.h"

namespace kiln {
namespace {

std::vector<std::string> add_to_registry(const request::Rows& rows) {
  std::vector<std::string> names;
  for (const ops::SharedOperator& row : rows) {
    ops::registry().define(row);
    names.push_back(row->name);
  }
  return names;
}

}  // namespace

std::vector<std::string> define(std::string_view definition, const std::filesystem::path& folder) {
  return add_to_registry(request::read_definitions(request::Field::parse(definition), folder));
}

std::vector<std::string> define_file(const std::filesystem::path& file) {
  return add_to_registry(request::read_definitions_file(file));
}

}  // namespace kiln
