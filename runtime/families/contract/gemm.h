// A contraction as an implicit GEMM: a batch of products of A, m x k, by B, n x k.
#pragma once

#include "runtime/families/contract/addressing.h"

namespace kiln::contraction {

/// The axes are grouped in the order batch, m, n, k. Operand 0 is A, and operand 1 is B. They are
/// assigned so that n has the outputs' innermost axis, unless the batch does.
struct Gemm : ContractProblem {
  /// The `phases` are axes that go last in the batch, whichever operands move along them.
  explicit Gemm(ContractProblem problem, const std::vector<std::size_t>& phases = {});

  AxisGroup batch, m, n, k;
  /// Whether A was the problem's second operand.
  bool swapped = false;

  AxisGroup mn(std::size_t operand) const { return operand == 0 ? m : n; }
  Addressing addressing(std::size_t operand) const { return {operands.at(operand), shape}; }
  std::int64_t size(AxisGroup group) const { return group.size(shape); }
  std::int64_t output_elements() const { return size({0, kept}); }
  /// The one with more elements.
  std::size_t larger_operand() const;
  /// The same, as if both operands' addresses were aligned.
  Gemm aligned() const;
  /// The same, with the twin as B.
  Gemm of_twin() const;
};

}  // namespace kiln::contraction
