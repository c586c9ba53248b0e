#include "runtime/passes/attention/band.h"

#include <algorithm>

#include "runtime/core/dtype.h"
#include "runtime/passes/attention/softmax.h"
#include "runtime/passes/ir_names.h"

namespace kiln::passes::scores {
namespace {

bool is_and(const Node& node) {
  const std::string_view functor = functor_of(node);
  return functor == "logical_and" ||
         (node.dtype == DType::boolean && (functor == "bitwise_and" || functor == "multiply"));
}

bool is_or(const Node& node) {
  return functor_of(node) == "logical_or" ||
         (node.dtype == DType::boolean && functor_of(node) == "bitwise_or");
}

bool is_not(const Node& node) {
  return functor_of(node) == "logical_not" ||
         (node.dtype == DType::boolean && functor_of(node) == "bitwise_not");
}

class BandFinder {
 public:
  BandFinder(const Graph& graph, const Formula& formula, const std::vector<Facts>& facts)
      : graph_(graph),
        uses_(formula.uses),
        facts_(facts),
        needs_(uses_.size()),
        band_{{}, std::vector<Band::Remnant>(uses_.size())} {}

  Band run() && {
    needs_.back().above_minus_infinity = true;
    for (std::size_t use = uses_.size(); use-- > 0;) {
      if (uses_[use].operands.empty()) continue;
      if (needs_[use].above_minus_infinity) follow_masks(uses_[use]);
      if (needs_[use].truth) follow_condition(use, *needs_[use].truth);
    }
    const auto is_settled = [&](std::size_t use) {
      return band_.remnants[use].constant.has_value();
    };
    for (std::size_t use = 0; use < uses_.size(); ++use) {
      if (!is_settled(use) && std::ranges::any_of(uses_[use].operands, is_settled))
        band_.remnants[use] = fold(uses_[use]);
    }
    return std::move(band_);
  }

 private:
  /// What must hold of a use, or else the score is -inf.
  struct Needs {
    bool above_minus_infinity = false;
    /// Whether it is other than 0.
    std::optional<bool> truth;
  };

  /// An operand's, as the use's functor sees it.
  std::optional<double> constant(const Use& use, std::size_t place) const {
    const std::size_t operand = use.operands[place];
    const std::optional<double> settled = band_.remnants[operand].constant;
    const std::optional<double> own = settled ? settled : facts_[operand].constant;
    const auto* apply = graph_[use.value].as<Apply>();
    return own && apply != nullptr ? converted(*own, compute_type(apply->types[place])) : own;
  }

  void follow_masks(const Use& use) {
    const Node& node = graph_[use.value];
    const std::string_view functor = functor_of(node);
    if (!is_float(node.dtype)) return;
    const auto pass_to = [&](std::size_t place) {
      needs_[use.operands[place]].above_minus_infinity = true;
    };
    if (node.is_view() || node.is<Cast>() || functor == "subtract") pass_to(0);
    for (std::size_t side = 0; side < 2; ++side) {
      if (functor == "add" || functor == "minimum") pass_to(side);
      if ((functor == "multiply" || (functor == "divide" && side == 0)) &&
          constant(use, 1 - side) > 0.0 && constant(use, 1 - side) < HUGE_VAL)
        pass_to(side);
      if (functor == "where" && constant(use, 2 - side) == -HUGE_VAL) {
        needs_[use.operands[0]].truth = side == 0;
        pass_to(1 + side);
      }
    }
  }

  void follow_condition(std::size_t index, bool truth) {
    const Use& use = uses_[index];
    const Node& node = graph_[use.value];
    const std::string_view functor = functor_of(node);
    const auto operand_dtype = [&](std::size_t place) {
      return graph_[node.operands[place]].dtype;
    };
    const auto need = [&](std::size_t place, bool its) { needs_[use.operands[place]].truth = its; };
    if (node.is_view() ||
        (node.is<Cast>() && (node.dtype == DType::boolean || operand_dtype(0) == DType::boolean)))
      need(0, truth);
    if (is_not(node)) need(0, !truth);
    for (std::size_t side = 0; side < 2; ++side) {
      if (truth ? is_and(node) : is_or(node)) need(side, truth);
      if ((functor == "equal" || functor == "not_equal") && constant(use, 1 - side) == 0.0)
        need(side, truth == (functor == "not_equal"));
      if (functor == "where" && constant(use, 2 - side) == (truth ? 0.0 : 1.0)) need(0, side == 0);
    }
    const bool is_less = functor.starts_with("less");
    if (!is_less && !functor.starts_with("greater")) return;
    if (add_bounds(use, is_less == truth ? 0 : 1, functor.ends_with("equal") != truth))
      band_.remnants[index].constant = truth ? 1 : 0;
  }

  /// For a comparison whose operand at `lesser` must not exceed the other. False if no band says
  /// so.
  bool add_bounds(const Use& comparison, std::size_t lesser, bool is_strict) {
    const DType type = compute_type(graph_[comparison.value].as<Apply>()->types[0]);
    const auto affine = [&](std::size_t use) {
      return converted(facts_[use], graph_[uses_[use].value].dtype, type).affine;
    };
    const std::optional<Affine> most = affine(comparison.operands[1 - lesser]);
    if (!most) return false;
    const Affine room = -*most + Affine{is_strict ? 1 : 0};
    std::size_t left = comparison.operands[lesser];
    if (const std::optional<Affine> position = affine(left)) return add_bound(*position + room);

    // A window on both sides: abs(key - query) <= w.
    while (!uses_[left].loaded && graph_[uses_[left].value].is_view())
      left = uses_[left].operands[0];
    const Node& node = graph_[uses_[left].value];
    if (uses_[left].loaded || functor_of(node) != "abs" || compute_type(node.dtype) != type ||
        size_of(type) < 4)
      return false;
    const std::optional<Affine> distance = affine(uses_[left].operands[0]);
    return distance && add_bound(*distance + room) && add_bound(-*distance + room);
  }

  /// For `excess` <= 0.
  bool add_bound(Affine excess) {
    const auto steps = std::exchange(excess.steps, {});
    const bool is_diagonal = steps[query] == -steps[key];
    if (steps[batch] != 0 || steps[head] != 0 || std::abs(steps[key]) != 1 ||
        (!is_diagonal && steps[query] != 0))
      return false;
    if (steps[key] < 0) {
      band_.bounds[is_diagonal ? ScoreFunction::lowest : ScoreFunction::start].push_back(excess);
    } else if (is_diagonal) {
      band_.bounds[ScoreFunction::highest].push_back(-excess);
    } else {
      band_.bounds[ScoreFunction::end].push_back(-excess + Affine{1});
    }
    return true;
  }

  /// For a use with an operand that the band settles.
  Band::Remnant fold(const Use& use) const {
    const Node& node = graph_[use.value];
    const std::string_view functor = functor_of(node);
    const auto operand = [&](std::size_t place) {
      const std::optional<double> own = constant(use, place);
      const std::optional<double> kept = own ? converted(*own, node.dtype) : std::nullopt;
      return kept ? Band::Remnant{kept} : Band::Remnant{.operand = place};
    };
    const auto truth = [](bool holds) { return Band::Remnant{holds ? 1 : 0}; };
    if (node.is_view() || node.is<Cast>()) return {operand(0).constant};
    if (is_not(node)) return truth(constant(use, 0) == 0.0);
    if (functor == "where" && constant(use, 0)) return operand(constant(use, 0) != 0.0 ? 1 : 2);
    if ((functor == "equal" || functor == "not_equal") && constant(use, 0) && constant(use, 1))
      return truth((constant(use, 0) == constant(use, 1)) == (functor == "equal"));
    for (std::size_t side = 0; side < 2; ++side) {
      if (((functor == "add" || is_or(node)) && constant(use, side) == 0.0) ||
          (is_and(node) && constant(use, side) == 1.0))
        return operand(1 - side);
    }
    return {};
  }

  const Graph& graph_;
  const std::vector<Use>& uses_;
  const std::vector<Facts>& facts_;
  std::vector<Needs> needs_;
  Band band_;
};

}  // namespace

Band find_band(const Graph& graph, const Formula& formula, const std::vector<Facts>& facts) {
  return BandFinder(graph, formula, facts).run();
}

}  // namespace kiln::passes::scores
