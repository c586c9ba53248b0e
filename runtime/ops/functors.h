// The headers of kernel_templates/kiln/functors/.
#pragma once

#include <string_view>

#include "runtime/families/expression.h"

namespace kiln::ops {

constexpr Functor activation(std::string_view name) { return {"activation", name}; }
constexpr Functor arithmetic(std::string_view name) { return {"arithmetic", name}; }
constexpr Functor division(std::string_view name) { return {"division", name}; }
constexpr Functor elementary(std::string_view name) { return {"elementary", name}; }
constexpr Functor logic(std::string_view name) { return {"logic", name}; }
constexpr Functor selection(std::string_view name) { return {"selection", name}; }

}  // namespace kiln::ops
