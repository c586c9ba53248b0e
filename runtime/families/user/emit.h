#pragma once

#include "runtime/families/user/configs.h"

namespace kiln {

/// One for each of the definition's. The kernel gets a null pointer where there is none.
struct UserTensors {
  std::vector<std::optional<View>> inputs;
  std::vector<std::optional<View>> outputs;
};

/// It has a word for each argument, since only its binary says where each goes, and as what type.
Kernel emit_user(const UserCall& call, const UserConfig& config, const UserTensors& tensors);

}  // namespace kiln
