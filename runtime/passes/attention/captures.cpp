#include "runtime/passes/attention/captures.h"

#include <algorithm>

#include "runtime/core/layout.h"
#include "runtime/passes/costs.h"
#include "runtime/passes/ir_names.h"

namespace kiln::passes::scores {
namespace {

/// In instructions. A thread's scores lie in pairs on several rows, so a load from a tensor of
/// [queries, keys] wastes much of each sector, and waits for L2. A table stays in L1.
constexpr double dense_load = 12;
constexpr double table_load = 4;

/// What a score function, or a part of one, takes.
struct Bulk {
  std::size_t terms = 0;
  std::size_t loads = 0;

  void add(const Bulk& more) {
    terms += more.terms;
    loads += more.loads;
  }
  bool exceeds(const Bulk& limit) const { return terms > limit.terms || loads > limit.loads; }
};

/// The function is compiled once for each score of a thread, and its numbers and strides must fit
/// in the kernel's arguments.
constexpr Bulk largest_function{160, 12};
constexpr Bulk largest_operand{64, 4};
constexpr Bulk one_load{1, 1};

class CaptureChooser {
 public:
  CaptureChooser(const Graph& graph, const Formula& formula, const Space& space,
                 const std::vector<Facts>& facts, const Band& band)
      : graph_(graph), formula_(formula), space_(space), facts_(facts), band_(band) {}

  std::optional<std::vector<Means>> run() && {
    const std::size_t count = formula_.uses.size();
    for (std::size_t use = 0; use < count; ++use) choices_.push_back(choose(use));

    std::vector<Means> means(count, Means::unneeded);
    const auto need = [&](std::size_t use) { means[use] = choices_[use].means; };
    need(count - 1);
    Bulk total;
    for (const std::vector<Affine>& bounds : band_.bounds) {
      for (const Affine& bound : bounds) {
        total.terms += 1 + 2 * bound.offsets.size();
        for (const Affine::Offset& offset : bound.offsets) need(offset.use);
      }
    }
    for (std::size_t use = count; use-- > 0;) {
      if (means[use] == Means::unneeded) continue;
      if (means[use] == Means::captured && facts_[use].needs_product) return std::nullopt;
      total.add(means[use] == Means::captured ? one_load : own_bulk(use));
      if (means[use] == Means::computed) std::ranges::for_each(operands_of(use), need);
    }
    if (total.exceeds(largest_function)) return std::nullopt;
    return means;
  }

 private:
  /// The cheaper way to get a use, with what it takes for each score.
  struct Choice {
    Means means = Means::computed;
    double instructions = 0;
    Bulk bulk{};
  };

  const Node& node_of(std::size_t use) const { return graph_[formula_.uses[use].value]; }

  /// Those that its value is computed from.
  std::span<const std::size_t> operands_of(std::size_t use) const {
    const Band::Remnant& remnant = band_.remnants[use];
    if (remnant.constant || facts_[use].constant || facts_[use].is_position()) return {};
    const std::span operands = formula_.uses[use].operands;
    return remnant.operand ? operands.subspan(*remnant.operand, 1) : operands;
  }

  bool is_free(std::size_t use) const {
    return node_of(use).is_view() || band_.remnants[use].operand;
  }

  Bulk own_bulk(std::size_t use) const {
    if (facts_[use].is_position() && !facts_[use].constant) return {coordinates.size()};
    return {is_free(use) ? 0U : 1U, node_of(use).is<Gather>() ? 1U : 0U};
  }

  /// How often it is evaluated for each score. What depends on no key is computed once for a row,
  /// and what depends on no row serves at least two of them.
  double rate_of(std::size_t use) const {
    const Axes axes = facts_[use].axes;
    if ((axes & space_.axes_of(key)) == 0) return 0;
    return (axes & space_.axes_of(query)) == 0 ? 0.5 : 1;
  }

  /// A score function checks no index, and a captured tensor has only four axes.
  bool can_look_up(const Use& use) const {
    const Node& node = graph_[use.value];
    const Interval& index = facts_[use.operands[0]].range;
    const std::int64_t extent = graph_[node.operands[0]].shape[node.as<Gather>()->axis];
    const Axes axes = space_.axes_of(source_map(graph_, use).value());
    return index.least >= 0 && index.most < static_cast<double>(extent) &&
           index.fits(DType::int32) && std::ranges::any_of(coordinates, [&](Coordinate each) {
             return (axes & space_.axes_of(each)) == 0;
           });
  }

  Choice choose(std::size_t index) const {
    if (index == formula_.product || band_.remnants[index].constant) return {};
    const Use& use = formula_.uses[index];
    const Node& node = graph_[use.value];
    const double rate = rate_of(index);
    const Choice captured{Means::captured, rate * (rate < 1 ? table_load : dense_load), one_load};
    if (use.loaded || (node.is<Gather>() && !can_look_up(use))) return captured;

    const double own = is_free(index)      ? 0
                       : node.is<Apply>()  ? node.as<Apply>()->functor.cost
                       : node.is<Gather>() ? table_load
                                           : 1;
    Choice computed{Means::computed, rate * own, own_bulk(index)};
    // A part that needs the product has no choice, and may be read very many times.
    if (facts_[index].needs_product) return computed;
    for (const std::size_t operand : operands_of(index)) {
      computed.instructions += choices_[operand].instructions;
      computed.bulk.add(choices_[operand].bulk);
    }
    if (is_free(index)) return computed;

    const auto elements = static_cast<double>(space_.size_of(facts_[index].axes));
    const double bytes = launch_bytes + 2 * elements * static_cast<double>(size_of(node.dtype));
    const double storing = (bytes * instructions_per_byte + elements * computed.instructions) /
                           static_cast<double>(element_count(space_.shape));
    const double saving = computed.instructions - captured.instructions - free_instructions;
    return saving > storing || computed.bulk.exceeds(largest_operand) ? captured : computed;
  }

  const Graph& graph_;
  const Formula& formula_;
  const Space& space_;
  const std::vector<Facts>& facts_;
  const Band& band_;
  std::vector<Choice> choices_;
};

}  // namespace

std::optional<std::vector<Means>> choose_captures(const Graph& graph, const Formula& formula,
                                                  const Space& space,
                                                  const std::vector<Facts>& facts,
                                                  const Band& band) {
  return CaptureChooser(graph, formula, space, facts, band).run();
}

}  // namespace kiln::passes::scores
