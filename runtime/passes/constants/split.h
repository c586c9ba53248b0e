// Cutting a program in two: what is computed once, and what is left for each launch.
#pragma once

#include <functional>

#include "runtime/passes/constants/packing.h"

namespace kiln::passes::constants {

class Split {
 public:
  /// Whether the constant with this digest may be stored. The program's own inputs always are.
  using MayStore = std::function<bool(const std::string& digest)>;
  /// The number of the input by which the body reads this constant.
  using InputFor = std::function<std::size_t(ir::Value constant)>;

  Split(ir::Program lowered, const Frozen& frozen);
  Split(const Split&) = delete;
  Split& operator=(const Split&) = delete;

  /// The lowered one, with the nodes of the new constants at its end.
  const ir::Program& program() const { return program_; }
  const Census& census() const { return census_; }

  /// What is left for each launch. Its signature has only the caller's inputs so far.
  ir::Program body(const MayStore& may_store, const InputFor& input_for) const;

 private:
  ir::Program program_;
  const Frozen& frozen_;
  /// Of the lowered graph.
  std::size_t nodes_;
  Census census_;
  std::vector<Packed> packed_;
};

}  // namespace kiln::passes::constants
