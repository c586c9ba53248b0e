// What the caller asked for, before any lowering: one operator, or several.
#pragma once

#include <kiln/operand.h>

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/ir/program.h"
#include "runtime/ops/lengths.h"
#include "runtime/ops/operator.h"

namespace kiln {

struct Folded;

struct Computation {
  /// Values are numbered: first the inputs, then the constants, then each step's outputs in turn.
  struct Step {
    std::string op;
    std::vector<std::size_t> inputs;
    Attributes attributes;
    /// How many outputs the caller has counted on, if it has.
    std::optional<std::size_t> outputs{};
    /// For a user's operator, what its name meant when the step was made.
    ops::SharedOperator users_row{};

    /// Refuses an unknown name.
    ops::SharedOperator row() const { return users_row ? users_row : ops::find_operator(op); }
  };

  std::vector<OperandSpec> inputs;
  std::vector<Step> steps;
  /// The values to write. Empty only for a lone step, where it means all of its own.
  std::vector<std::size_t> results;
  /// What they are written to. Empty means row-major, each in its own dtype.
  std::vector<TensorSpec> outputs;
  std::vector<Scalar> constants{};
  /// Options by the names of tunable parameters. If it has these, no stored tuning applies.
  std::optional<std::map<std::string, std::string>> tuning{};
  /// Those whose markers stand among the shapes, strides and attributes above.
  std::vector<NamedLength> lengths{};
  /// Whether it names lengths, or did before they were bound. Each output then has its result's
  /// shape, whatever `outputs` says.
  bool names_lengths = false;
  /// By their places among the inputs: the numbers that a request wrote in place. A plan takes them
  /// for constants, whose values may decide the form of an attention kernel.
  std::map<std::size_t, Scalar> literals{};
  /// Whether a plan may not look at the constants. They are then lowered as further inputs.
  bool hides_constants = false;
  /// The arithmetic on `lengths` whose markers stand beside theirs.
  LengthExpressions expressions{};
  /// How many of the inputs, at their end, are constant tensors. No launch supplies those.
  std::size_t frozen = 0;
  /// If only a part of each range is wanted. Constants are still folded as for the whole.
  std::vector<NamedLength> narrowed{};
  /// What the engine has made of the constant tensors, for all lengths.
  std::shared_ptr<Folded> folded{};
  /// Whether any output must be able to take an input's place, as a model's state does.
  bool updates_freely = false;

  bool shows_constants() const {
    // What has been folded with them could serve no others.
    return frozen == 0 && (!literals.empty() || (!constants.empty() && !hides_constants));
  }
  /// The same, with kernels that serve any other constants of their kinds.
  Computation for_any_numbers() const;

  /// Whether this number stands for one of the lengths, or for arithmetic on them.
  bool is_marker(std::int64_t number) const {
    return length_marked_by(number, lengths.size()) || expressions.marked_by(number) != nullptr;
  }
  /// With a value in place of each length.
  Computation at(const Dims& values) const;
  Computation at_longest() const { return at(longest(lengths)); }

  /// Those of the users' operators that it calls, by name.
  std::map<std::string, std::shared_ptr<const Definition>> definitions() const;

  static Computation of_one(std::string_view op, std::vector<OperandSpec> inputs,
                            Attributes attributes, std::vector<TensorSpec> outputs = {});
};

/// Checks a computation whose lengths are bound, and infers its outputs.
ir::Program lower(const Computation& computation, int wave_size = ops::usual_wave_size);

/// Its parts. The first normalises `spec`; the second takes the values so far, and gives the step's
/// outputs.
ops::Argument lower_input(ir::Graph& graph, OperandSpec& spec, std::size_t index);
std::vector<ir::Value> lower_step(ir::Graph& graph, const Computation::Step& step,
                                  const std::vector<ops::Argument>& values, int wave_size);

}  // namespace kiln
