// Computing once what depends only on constants.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "runtime/passes/constants/prelude.h"
#include "runtime/targets/target.h"

namespace kiln::passes {

/// Replaces a program's original constants by folded ones. A scale moves into a product's weights,
/// products of one operand are packed into one, and weights take the layout that their product
/// wants. It is decided once for a range of lengths, and then applied to the program at each.
class Folding {
 public:
  struct Constant {
    TensorSpec spec;
    /// Which of the originals it is, unless a prelude makes it.
    std::optional<std::size_t> original;
  };

  /// Only what is the same in both programs is folded. Without lengths there is no `shortest`.
  Folding(ir::Program longest, std::optional<ir::Program> shortest, constants::Frozen frozen,
          const Target& target);

  const std::vector<Constant>& constants() const { return constants_; }
  const std::vector<constants::Prelude>& preludes() const { return preludes_; }

  /// What is left for each launch. It takes the caller's inputs, and then the folded constants.
  ir::Program body(ir::Program lowered) const;

 private:
  ir::Program with_constants(ir::Program body) const;
  void choose_layouts(const ir::Program& body, const Target& target);

  constants::Frozen frozen_;
  std::vector<Constant> constants_;
  /// Their numbers, by their digests.
  std::unordered_map<std::string, std::size_t> numbers_;
  std::vector<constants::Prelude> preludes_;
};

}  // namespace kiln::passes
