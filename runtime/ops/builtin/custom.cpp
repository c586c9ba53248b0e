// A user's own scalar function, as an elementwise operator.

#include "runtime/core/dtype.h"
#include "runtime/core/error.h"
#include "runtime/core/text.h"
#include "runtime/ops/formula/functors.h"
#include "runtime/ops/formula/typing.h"
#include "runtime/ops/table.h"
#include "runtime/user/source_check.h"
#include "runtime/user/source_text.h"
#include "runtime/user/user_source.h"

namespace kiln::ops {
namespace {

Functor user_function(const Call& call) {
  const std::string name = call.word("name");
  const std::string source = as_plain_text(call.word("source"));
  check_function(name, source);
  if (!is_private_to(source, name)) return {"", name, source, library_call};
  // A macro is gone by the time that the kernel calls it, so a function within the source does.
  std::vector<std::string> arguments;
  for (std::size_t i = 0; i < call.arguments.size(); ++i)
    arguments.push_back(fmt::format("kiln_x{}", i));
  return {"", "kiln_" + name,
          fmt::format("{0}\n\ntemplate <class KilnType>\n"
                      "auto kiln_{1}(const KilnType {2}) {{ return {1}({3}); }}\n",
                      source, name, join(arguments, ", const KilnType "), join(arguments)),
          library_call};
}

Values lower_custom(Call& call) {
  const Functor functor = user_function(call);
  const DType dtype = result_type(call.graph, call.arguments);
  Values operands;
  for (const Argument& argument : call.arguments)
    operands.push_back(value_of(call.graph, argument, compute_type(dtype)));
  return {call.graph.apply(functor, call.has("dtype") ? call.dtype() : dtype, operands,
                           std::vector(operands.size(), dtype))};
}

}  // namespace

void add_custom_rows(Table& table) {
  using namespace samples;
  table.group = Group::custom;
  // clang-format off
  table.add("custom", "Your own C++ function of the inputs' elements", {"x..."},
            {required("source", Type::text), required("name", Type::text), {"dtype", Type::dtype}}, lower_custom)
      .error({1, "against your function, as it computes"})
      .sample({elements, elements}, {{"name", "mix"}, {"source", "template <class T> T mix(T a, T b) { return a + b / 4; }"}});
  // clang-format on
}

}  // namespace kiln::ops
