// Costs are in bytes of memory traffic. They are the same for every target, so that a graph rounds
// the same values everywhere.
#pragma once

namespace kiln::passes {

/// An H100 moves 3 TB/s, and issues 30 trillion instructions a second.
constexpr double instructions_per_byte = 10;
/// What a kernel does for each element without slowing down, while it waits for memory.
constexpr double free_instructions = 4;
/// What an H100 could have moved while one more small kernel starts and ends.
constexpr double launch_bytes = 2.5e6;

}  // namespace kiln::passes
