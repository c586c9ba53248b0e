// The headers of kernel_templates/kiln/functors/, each with what is typical of its functors.
#pragma once

#include <string>

#include "runtime/ir/functor.h"

namespace kiln::ops {

/// In instructions: a division or a call of the mathematical library, and ten rounds of Philox.
constexpr int library_call = 10;
constexpr int philox_call = 40;

inline Functor with_cost(int cost, Functor functor) {
  functor.cost = cost;
  return functor;
}

/// See Functor::jumps. One whose result is no float needs no such mark.
inline Functor jumping(Functor functor) {
  functor.jumps = true;
  return functor;
}

inline Functor arithmetic(std::string name) { return {"arithmetic", std::move(name)}; }
inline Functor logic(std::string name) { return {"logic", std::move(name)}; }
inline Functor scoring(std::string name) { return {"score", std::move(name)}; }
inline Functor selection(std::string name) { return {"selection", std::move(name)}; }

inline Functor costly(std::string header, std::string name) {
  return with_cost(library_call, {std::move(header), std::move(name)});
}
inline Functor quotient(std::string name) { return costly("arithmetic", std::move(name)); }
inline Functor activation(std::string name) { return costly("activation", std::move(name)); }
inline Functor division(std::string name) { return jumping(costly("division", std::move(name))); }
inline Functor elementary(std::string name) { return costly("elementary", std::move(name)); }
inline Functor rounding(std::string name) { return jumping({"elementary", std::move(name)}); }
inline Functor gradient(std::string name) { return costly("gradient", std::move(name)); }
inline Functor activation_gradient(std::string name) {
  return costly("activation_gradient", std::move(name));
}
inline Functor lookup(std::string name) { return costly("lookup", std::move(name)); }
inline Functor generator(std::string name) {
  return with_cost(philox_call, {"random", std::move(name)});
}

}  // namespace kiln::ops
