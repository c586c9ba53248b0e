// The `__device__` and `__constant__` variables of a binary.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/targets/target.h"

namespace kiln {

struct VariableSymbol {
  std::string name;    ///< As the source spells it, with its namespaces.
  std::string symbol;  ///< As the binary does.
  /// From where the binary is loaded. Only the host's driver goes by it.
  std::uint64_t offset = 0;
  std::uint64_t bytes = 0;
};

/// Those of the source's own that the back end's driver can give the address of.
std::vector<VariableSymbol> variables_of(std::string_view code, Backend backend);

}  // namespace kiln
