#pragma once

#include <string>

#include "runtime/passes/problem.h"

namespace kiln::passes {

/// All of a problem but its buffers, offsets and alignments, and the values of its numbers.
///
/// Tunings are stored under this text, so a change to it is a change of their format.
std::string to_string(const Problem& problem);

/// What that text leaves out, and the problem's kernels depend on, as bytes for a key.
std::string offsets_of(Problem& problem);

}  // namespace kiln::passes
