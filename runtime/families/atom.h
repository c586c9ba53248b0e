// The MMA atoms, which the contract and attention families share. See
// kernel_templates/kiln/contract/warp_tile.h.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "runtime/targets/target.h"

namespace kiln {

enum class Atom : std::size_t { fma, mma, mfma, wmma, wgmma };

/// But for fma, it is also that of its header in kernel_templates/kiln/contract/.
inline std::string_view name_of(Atom atom) {
  constexpr std::array names = {"fma", "mma", "mfma", "wmma", "wgmma"};
  return names.at(static_cast<std::size_t>(atom));
}

inline std::string_view warp_tile_of(Atom atom) {
  constexpr std::array names = {"FmaWarpTile", "MmaWarpTile", "MfmaWarpTile", "WmmaWarpTile",
                                "WarpgroupTile"};
  return names.at(static_cast<std::size_t>(atom));
}

/// Of one warp tile.
constexpr std::int64_t threads_of(Atom atom) {
  return atom == Atom::wgmma ? 128 : atom == Atom::mfma ? 64 : 32;
}

/// AMD's atoms read shared memory only along k.
constexpr bool needs_k_major_tiles(Atom atom) { return atom == Atom::mfma || atom == Atom::wmma; }

/// The one that a single wave runs on 16-bit floats.
constexpr Atom atom_for_halves(const MatrixInstructions& matrix) {
  return matrix.mma ? Atom::mma : matrix.mfma ? Atom::mfma : matrix.wmma ? Atom::wmma : Atom::fma;
}

}  // namespace kiln
