// Operators that rearrange elements. Inside a graph they cost no kernel.

#include <algorithm>

#include "runtime/core/error.h"
#include "runtime/core/layout.h"
#include "runtime/ops/operator.h"

namespace kiln::ops {
namespace {

using Type = AttributeRule::Type;
using Values = std::vector<Value>;

Values lower_transpose(Call& call) {
  const Value x = call.tensor(0);
  Dims order = call.axes_or_all(x);
  if (!call.has("axes")) std::ranges::reverse(order);
  if (order.size() != call.shape(x).size()) {
    reject("the axes {} must name each of the {} axes", to_string(call.list("axes")),
           call.shape(x).size());
  }
  return {call.graph.transpose(x, order)};
}

Values lower_reverse(Call& call) {
  const Value x = call.tensor(0);
  return {call.graph.reverse(x, call.axes_or_all(x))};
}

}  // namespace

std::vector<Operator> view_operators() {
  const AttributeRule axes{"axes", Type::list};
  return {
      {"copy",
       "x, in the output's layout",
       {"x"},
       {},
       [](Call& call) { return Values{call.tensor(0)}; }},
      {"transpose",
       "x with its axes in this order; reversed if absent",
       {"x"},
       {axes},
       lower_transpose},
      {"reverse", "x backwards along these axes; all if absent", {"x"}, {axes}, lower_reverse},
  };
}

}  // namespace kiln::ops
