#pragma once

#include "runtime/families/kernel.h"
#include "runtime/ir/opaque.h"
#include "runtime/user/definition.h"

namespace kiln {

struct UserConfig {
  /// Of all the definition's slots.
  Dims values;
  /// Its grid is empty where the outputs' initial values are the result.
  Geometry geometry;
};

/// The tuned combination of candidates, or else the first. One that breaks a restriction or a limit
/// of the target is left out. If all do, the call is refused, for the first one's reason.
UserConfig user_config(const UserCall& call, const Planning& planning);

}  // namespace kiln
