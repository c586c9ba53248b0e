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
inline Functor gradient(std::string name) { return {"gradient", std::move(name)}; }
inline Functor activation_gradient(std::string name) {
  return {"activation_gradient", std::move(name)};
}
inline Functor lookup(std::string name) { return {"lookup", std::move(name)}; }
inline Functor generator(std::string name) { return {"random", std::move(name)}; }

}  // namespace kiln::ops
