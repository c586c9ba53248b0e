// The integer expressions of an operator's definition. The first bytes are the names' values.

#include <cstring>

#include "runtime/core/error.h"
#include "runtime/user/integer_expression.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace kiln;
  std::array<std::int64_t, 2> values{};
  if (size < sizeof values) return 0;
  std::memcpy(values.data(), data, sizeof values);
  const std::string text(data + sizeof values, size - sizeof values);
  const auto slot = [&](const std::string& name) { return name.size() % values.size(); };
  try {
    const std::int64_t value = IntegerExpression(text, slot).evaluate(values);
    // Where it has a value, parentheses change nothing, unless they pass a limit.
    if (IntegerExpression("(" + text + ")", slot).evaluate(values) != value) __builtin_trap();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::invalid_argument && error.kind() != ErrorKind::limit)
      __builtin_trap();
  }
  return 0;
}
