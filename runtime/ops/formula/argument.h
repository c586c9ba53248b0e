#pragma once

#include <kiln/operand.h>

#include <optional>
#include <variant>
#include <vector>

#include "runtime/ir/graph.h"

namespace kiln::ops {

using ir::Value;
using Values = std::vector<Value>;

/// A bare number: one of the launch's inputs, or a constant such as an attribute.
struct Bare {
  Scalar number;
  std::optional<std::size_t> input{};
};

using Argument = std::variant<Value, Bare>;

}  // namespace kiln::ops
