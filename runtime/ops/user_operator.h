#pragma once

#include "runtime/ops/operator.h"

namespace kiln::ops {

/// The row for a user's definition. It binds the definition's names to a call's dtypes and extents,
/// and lowers to one opaque node.
SharedOperator user_operator(const std::shared_ptr<const Definition>& definition);

}  // namespace kiln::ops
