// The headers of kernel_templates/kiln/functors/.
#pragma once

#include <string>

#include "runtime/families/expression.h"

namespace kiln::ops {

inline Functor activation(std::string name) { return {"activation", std::move(name)}; }
inline Functor arithmetic(std::string name) { return {"arithmetic", std::move(name)}; }
inline Functor division(std::string name) { return {"division", std::move(name)}; }
inline Functor elementary(std::string name) { return {"elementary", std::move(name)}; }
inline Functor logic(std::string name) { return {"logic", std::move(name)}; }
inline Functor selection(std::string name) { return {"selection", std::move(name)}; }

}  // namespace kiln::ops
