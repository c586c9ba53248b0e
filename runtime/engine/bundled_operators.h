// A bundle has the definitions of the users' operators that it was made with, so that a machine
// with none of their files can call them by name.
#pragma once

#include "runtime/jit/binary_store.h"

namespace kiln {

/// The label of each among a bundle's notes. The operator's name follows it.
constexpr std::string_view definition_label = "define ";

/// Defines those of the store's bundle whose names are still free.
void define_bundled_operators(const BinaryStore& store, const Log& log);

}  // namespace kiln
