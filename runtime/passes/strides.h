// The lay-out pass's choice of strides for a value that lies in a buffer of its own.
#pragma once

#include <span>

#include "runtime/passes/placement.h"
#include "runtime/targets/target.h"

namespace kiln::passes {

/// The fusions that touch a stored value.
struct Users {
  const Fusion* writer = nullptr;
  std::vector<const Fusion*> readers;
};

/// The strides for a value of `size` that give a view of it these. The view may repeat elements.
std::optional<IndexMap> strides_behind(IndexMap view, Dims strides, std::int64_t size);

/// Whether its writer can write it, and those that load it can, where it now lies.
bool suits_users(ir::Value value, const Users& users, const Placement& placement,
                 const Target& target);

/// Those that leave its readers with the fewest copies to make. What the readers store must have
/// its places already. It tries out places for the value, and leaves it with none.
IndexMap choose_strides(ir::Value value, const Users& users, Placement& placement,
                        const Target& target);

}  // namespace kiln::passes
