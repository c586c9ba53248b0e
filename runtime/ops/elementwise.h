// Rows and gradients that are made of one functor. The functor takes the inputs, and then the
// number attributes that are set, in the row's order. A gradient's takes g before them.
#pragma once

#include "runtime/ops/formula/typing.h"
#include "runtime/ops/gradient.h"

namespace kiln::ops {

/// Each is named as its functor, and has a sample of the usual size.
Operator unary(const Functor& functor, Typing typing, std::string_view summary,
               std::vector<AttributeRule> attributes = {});
Operator binary(const Functor& functor, Typing typing, std::string_view summary);

/// The gradient of a unary operator, and of a binary one.
Gradient from_input(const Functor& functor);
Gradient from_inputs(const Functor& by_a, const Functor& by_b);
/// For a unary operator that offers from_output.
Gradient from_either(const Functor& of_input, const Functor& of_output);

/// What those do, for a lowering or a rule that picks its functor by the call.
Values apply_to_all(Call& call, const Functor& functor, Typing typing);
Expr apply_to_all(const Backward& b, const Functor& functor);

}  // namespace kiln::ops
