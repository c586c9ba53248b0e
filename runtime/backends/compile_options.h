// The options that people pass to nvcc, NVRTC and hipcc, in the words of each back end's compiler.
#pragma once

#include <string>
#include <vector>

#include "runtime/targets/target.h"

namespace kiln {

struct CompileOptions {
  /// It starts with the language standard. Options that Kiln does not know are passed on.
  std::vector<std::string> arguments;
  /// The #define and #undef lines for -D and -U. Unlike options, they can follow a prelude.
  std::string macros;
  /// Whether a function with no __device__ is one.
  bool default_device = false;
};

CompileOptions translate_options(const std::vector<std::string>& options, Backend backend);

}  // namespace kiln
