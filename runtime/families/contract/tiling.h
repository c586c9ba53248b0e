// Which tiles a product is cut into, and what multiplies them.
//
// This fixes the order of accumulation, so it must not depend on an address or on the mode.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/families/kernel.h"

namespace kiln::contraction {

/// See kernel_templates/kiln/contract/cores.h.
enum class Core { fma, mma, mfma, wgmma };

struct ProductLoad {
  DType dtype;
  bool tf32;
  std::int64_t batches, rows, columns, depth;
  /// Whether each factor comes in packs, and not an element at a time.
  std::array<bool, 2> packed{};
  /// Whether it is also a plain matrix, which bulk copies can take.
  std::array<bool, 2> plain{};
};

/// See TiledPlan in kernel_templates/kiln/contract/tiled.h.
struct Tiling {
  Core core;
  std::int64_t rows, columns;
  std::int64_t down, across, slices = 1;
  std::int64_t depth = 0;
  std::int64_t stages = 0;
  /// How many blocks share the depth, and how many tiles of it each takes.
  std::int64_t shares = 1;
  std::int64_t steps = 0;

  std::string_view core_name() const;
  std::string name() const;
  std::int64_t threads() const;
  std::int64_t shared_bytes(DType dtype) const;
  std::int64_t jobs(const ProductLoad& load) const;
};

/// All that the target can run. The first is the one that a model of an H100 expects to be fastest.
std::vector<Tiling> tilings_for(const ProductLoad& load, const Target& target);

/// Lets the dials change the stages and the shares.
Tiling adjusted(Tiling tiling, const ProductLoad& load, const Planning& planning);

}  // namespace kiln::contraction
