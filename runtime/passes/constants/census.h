// Which of a program's values are constant, and which of those are worth storing.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "runtime/ir/program.h"

namespace kiln::passes::constants {

/// What is known of a program besides its nodes.
struct Frozen {
  /// The inputs from this one on are constants.
  std::size_t first_constant = 0;
  /// For each of the caller's operators, whether an attribute names a length. What it makes is then
  /// no constant, whatever it reads.
  std::vector<bool> varies{};
};

/// The most views that anything here looks through, so that a long chain costs linear time.
constexpr std::size_t most_views = 32;

class Census {
 public:
  Census(const ir::Program& program, const Frozen& frozen);

  /// Takes in the constants that have been added to the graph since.
  void catch_up();

  bool is_live(ir::Value value) const { return is_result_[value] || !readers_[value].empty(); }
  bool is_result(ir::Value value) const { return is_result_[value]; }
  /// The live ones, once for each time that they read it. A node with no elements reads nothing.
  std::span<const ir::Value> readers(ir::Value value) const { return readers_[value]; }
  bool has_one_reader(ir::Value value) const {
    return readers_[value].size() == 1 && !is_result_[value];
  }

  bool is_constant(ir::Value value) const { return !digest(value).empty(); }
  /// Of how a constant is computed, so it is the same in a program for other lengths.
  const std::string& digest(ir::Value value) const { return facts_[value].digest; }
  /// Whether a constant is better read from memory than computed where it is needed.
  bool is_worth_storing(ir::Value value) const { return facts_[value].is_worth_storing; }

 private:
  struct Facts {
    std::string digest;
    bool is_worth_storing = false;
    /// What a kernel reads to have it, if all that is worth storing is stored.
    double bytes = 0;
  };

  bool may_be_constant(const ir::Node& node) const;
  Facts examine(ir::Value value) const;
  bool repays_storing(ir::Value value, double bytes_read) const;

  const ir::Graph& graph_;
  const Frozen& frozen_;
  std::vector<bool> is_result_;
  std::vector<std::vector<ir::Value>> readers_;
  /// Whether a product reads it, through any views and arithmetic.
  std::vector<bool> is_multiplied_;
  std::vector<Facts> facts_;
};

/// The node as text, with nothing of where its operands stand in the graph.
std::string without_operands(ir::Node node);

}  // namespace kiln::passes::constants
