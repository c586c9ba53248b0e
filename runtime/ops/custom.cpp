// A user's own scalar function, as an elementwise operator.

#include "runtime/core/dtype.h"
#include "runtime/core/error.h"
#include "runtime/core/text.h"
#include "runtime/jit/source_check.h"
#include "runtime/ops/operator.h"
#include "runtime/ops/typing.h"

namespace kiln::ops {
namespace {

Values lower_custom(Call& call) {
  const Functor functor{"", call.word("name"), call.word("source")};
  check_function(functor.name, functor.definition);
  const DType dtype = result_type(call.graph, call.arguments);
  Values operands;
  for (const Argument& argument : call.arguments)
    operands.push_back(value_of(call.graph, argument, compute_type(dtype)));
  return {call.graph.apply(functor, call.has("dtype") ? call.dtype() : dtype, operands,
                           std::vector(operands.size(), dtype))};
}

}  // namespace

std::vector<Operator> custom_operators() {
  return {{"custom",
           "Your own C++ function of the inputs' elements",
           {"x..."},
           {required("source", Type::text), required("name", Type::text), {"dtype", Type::dtype}},
           lower_custom}};
}

}  // namespace kiln::ops
