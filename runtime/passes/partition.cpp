#include "runtime/passes/partition.h"

#include <algorithm>
#include <map>

#include "runtime/core/layout.h"
#include "runtime/families/space.h"
#include "runtime/passes/ir_names.h"
#include "runtime/passes/problem.h"
#include "runtime/passes/roots.h"
#include "runtime/passes/trace.h"

namespace kiln::passes {
namespace {

using Family = Fusion::Family;

constexpr std::size_t no_group = SIZE_MAX;
/// For each root and each way of finding a kernel, so that the pass stays linear.
constexpr std::size_t most_attempts = 4;

/// For each value, whether nothing but arithmetic and reductions lies between it and the outputs.
std::vector<bool> find_final(const Graph& graph) {
  std::vector<bool> is_final(graph.size(), true);
  for (Value value = graph.size(); value-- > 0;) {
    const Node& node = graph[value];
    for (const Value operand : is_final[value] ? whole_operands(node) : node.operands)
      is_final[operand] = false;
  }
  return is_final;
}

std::size_t find_use(const Fusion& fusion, Value value, const IndexMap& at) {
  const auto found = std::ranges::find_if(
      fusion.uses, [&](const Use& use) { return use.value == value && use.at == at; });
  return static_cast<std::size_t>(found - fusion.uses.begin());
}

/// Keeps the uses that a stored one needs.
void drop_dead_uses(Fusion& fusion) {
  std::vector<bool> live(fusion.uses.size());
  for (std::size_t use = live.size(); use-- > 0;) {
    live[use] = live[use] || fusion.uses[use].stored;
    for (const std::size_t operand : fusion.uses[use].operands)
      live[operand] = live[operand] || live[use];
  }
  std::vector<Use> kept;
  std::vector<std::size_t> renamed;
  for (std::size_t use = 0; use < live.size(); ++use) {
    renamed.push_back(kept.size());
    if (!live[use]) continue;
    for (std::size_t& operand : kept.emplace_back(std::move(fusion.uses[use])).operands)
      operand = renamed[operand];
  }
  fusion.uses = std::move(kept);
}

class Partitioner {
 public:
  Partitioner(const Program& program, const Target& target)
      : program_(program),
        graph_(program.graph),
        target_(target),
        partition_{{}, choose_roots(program)},
        placement_(program, partition_),
        is_final_(find_final(graph_)),
        home_(graph_.size(), no_group),
        last_reader_(graph_.size(), no_group) {}

  Partition run() && {
    // Backwards, since tracing a root may make more of them before it.
    std::vector<std::vector<Fusion>> ways_to_roots;
    for (Value value = graph_.size(); value-- > 0;) {
      const Node& node = graph_[value];
      if (partition_.storage[value] == Storage::none || node.is<Input, Empty>()) continue;
      std::vector<Fusion>& ways = ways_to_roots.emplace_back();
      ways.push_back(trace(graph_, value, false, partition_));
      if (node.is<Reduce>() && node.as<Reduce>()->in_one_pass)
        ways.push_back(trace(graph_, value, true, partition_));
    }
    for (; !ways_to_roots.empty(); ways_to_roots.pop_back()) add_root(ways_to_roots.back());
    keep_what_is_needed();
    return std::move(partition_);
  }

 private:
  /// A kernel in the making. Each of its roots counts as stored.
  struct Group {
    Fusion fusion;
    /// It reads only from groups of a lower rank.
    std::size_t rank;
    /// Until another reads from it, it can move to the end.
    bool is_read = false;
    /// For a copy that the lay-out pass may be able to drop, as long as nothing joins it.
    bool is_closed = false;
    std::size_t sweeps = 1;
  };

  /// A group that a root might join, and the map from the group's indices to the root's.
  struct Chance {
    std::size_t group;
    IndexMap at;
    bool may_delay = true;
  };

  /// What a root must have in common with a group of which it needs nothing: its shape, and for a
  /// reduction its rows.
  using Likeness = std::pair<Dims, Dims>;

  void add_root(std::vector<Fusion>& ways) {
    const Value root = ways[0].uses.back().value;
    if (graph_[root].is<Output>()) {
      home_[root] = home_[graph_[root].operands[0]];
      return groups_[home_[root]].fusion.uses.push_back(ways[0].uses.back());
    }
    if (graph_[root].is<Scatter>()) return add_scatter(ways[0]);
    const bool is_closed = may_be_dropped(ways[0]);
    for (const Fusion& unit : ways) {
      if (unit.family == Family::contract || unit.family == Family::opaque) break;
      if (join_any(producers_for(unit), unit)) return;
      if (!is_closed && (join_any(siblings_for(unit), unit) || join_any(likes_for(unit), unit)))
        return;
    }
    groups_.push_back({ways[0], next_rank_++, false, is_closed});
    note_joined(groups_.size() - 1, ways[0]);
  }

  /// Two Scatters whose updates have one shape share a kernel, as a cache's keys and values do.
  /// More would keep the updates of all a network's layers alive until the last.
  void add_scatter(const Fusion& unit) {
    const Use& root = unit.uses.back();
    const Dims& shape = graph_[graph_[root.value].operands[1]].shape;
    if (const auto other = lone_scatters_.extract(shape)) {
      const auto is_its_own = [&](Value read) { return home_[read] == other.mapped(); };
      if (std::ranges::none_of(partition_.reads_of(graph_, unit), is_its_own) &&
          join({other.mapped(), root.at}, unit))
        return;
    }
    lone_scatters_[shape] = groups_.size();
    groups_.push_back({unit, next_rank_++});
    note_joined(groups_.size() - 1, unit);
  }

  /// Whether it is a copy that its sources' writers could save. An input or a result cannot be
  /// written anywhere else.
  bool may_be_dropped(const Fusion& unit) const {
    const auto has_place = [&](Value value) { return placement_.has_place(value); };
    return unit.moved(graph_) != nullptr &&
           !std::ranges::all_of(partition_.reads_of(graph_, unit), has_place);
  }

  /// The groups that compute what the unit loads, the latest first.
  std::vector<Chance> producers_for(const Fusion& unit) const {
    std::vector<Chance> chances;
    for (const Use& use : unit.uses) {
      const std::size_t group = use.loaded ? home_[use.value] : no_group;
      if (group == no_group) continue;
      const Fusion& fusion = groups_[group].fusion;
      const std::optional<IndexMap> back = inverse(use.at, element_count(graph_[use.value].shape));
      const std::optional<IndexMap> at =
          back ? compose(std::ranges::find(fusion.uses, use.value, &Use::value)->at, *back)
               : IndexMap::identity(element_count(fusion.space));
      const auto is_same = [&](const Chance& chance) {
        return chance.group == group && chance.at == *at;
      };
      if (at && (back || at->size() == use.at.size()) && std::ranges::none_of(chances, is_same))
        chances.push_back({group, *at});
    }
    std::ranges::stable_sort(chances, std::greater(),
                             [&](const Chance& chance) { return groups_[chance.group].rank; });
    return chances;
  }

  bool reads_memory(const Use& use) const {
    return use.loaded || graph_[use.value].is<Gather, Resample, Concat>();
  }

  bool is_streamed(const Use& use) const {
    return reads_memory(use) &&
           2 * distinct_elements(use.at.shape, {.strides = use.at.strides}) >= use.at.size();
  }

  /// The groups that stream the same elements from memory.
  std::vector<Chance> siblings_for(const Fusion& unit) const {
    std::vector<Chance> chances;
    for (const Use& use : unit.uses) {
      const std::size_t group = is_streamed(use) ? last_reader_[use.value] : no_group;
      if (group == no_group || std::ranges::count(chances, group, &Chance::group) > 0) continue;
      const Fusion& fusion = groups_[group].fusion;
      if (find_use(fusion, use.value, use.at) < fusion.uses.size())
        chances.push_back({group, IndexMap::identity(use.at.size())});
    }
    return chances;
  }

  Likeness likeness_of(const Node& node, bool with_rows) const {
    const auto* reduce = node.as<Reduce>();
    Likeness likeness(reduce != nullptr ? graph_[node.operands[0]].shape : node.shape, {});
    if (reduce != nullptr && with_rows) likeness.second = node.shape;
    std::erase(likeness.first, 1);
    return likeness;
  }

  /// Near the outputs, sharing a kernel saves a launch, and keeps nothing alive for longer.
  std::vector<Chance> likes_for(const Fusion& unit) const {
    const Value root = unit.uses.back().value;
    std::vector<Chance> chances;
    for (const bool with_rows : {true, false}) {
      const auto like = latest_alike_.find(likeness_of(graph_[root], with_rows));
      if (is_final_[root] && like != latest_alike_.end()) chances.push_back(like->second);
      if (unit.family != Family::reduce) break;
    }
    return chances;
  }

  bool join_any(const std::vector<Chance>& chances, const Fusion& unit) {
    return std::ranges::any_of(std::span(chances).first(std::min(chances.size(), most_attempts)),
                               [&](const Chance& chance) { return join(chance, unit); });
  }

  /// Leaves the group as it was, unless the unit can join it.
  bool join(const Chance& chance, const Fusion& unit) {
    Group& group = groups_[chance.group];
    Fusion& fusion = group.fusion;
    if (group.is_closed || !can_meet(fusion, unit, chance.at)) return false;
    const Family family = fusion.family;
    const Dims space = fusion.space;
    const std::size_t uses = fusion.uses.size();

    bool joins = append(fusion, unit, chance.at);
    bool must_wait = false;
    for (const Value read : partition_.reads_of(graph_, fusion)) {
      joins = joins && home_[read] != chance.group;
      must_wait |= home_[read] != no_group && groups_[home_[read]].rank > group.rank;
    }
    const Demand demand = Demand::of(graph_, fusion);
    const auto is_load = [&](const Use& use) { return reads_memory(use); };
    // Rows that were held stay so, unless there is more to hold, or an output has an order of its
    // own.
    const bool still_holds = group.sweeps > 1 && !placement_.has_place(unit.uses.back().value) &&
                             std::none_of(fusion.uses.begin() + static_cast<std::ptrdiff_t>(uses),
                                          fusion.uses.end(), is_load);
    joins = joins && (!must_wait || (!group.is_read && chance.may_delay)) &&
            has_room(fusion, demand, placement_) &&
            (still_holds || holds_rows(fusion, demand, placement_, target_));
    if (!joins) {
      fusion.family = family;
      fusion.space = space;
      fusion.uses.resize(uses);
      return false;
    }
    group.sweeps = demand.sweeps;
    if (must_wait) group.rank = next_rank_++;
    note_joined(chance.group, unit);
    return true;
  }

  bool can_meet(const Fusion& fusion, const Fusion& unit, const IndexMap& at) const {
    if (fusion.family == Family::opaque) return false;
    if (fusion.scatters(graph_) != unit.scatters(graph_)) return false;
    if (unit.family == Family::reduce) {
      const Use& root = unit.uses.back();
      return at == IndexMap::identity(root.at.size()) &&
             (fusion.family == Family::map ||
              (fusion.family == Family::reduce && fusion.anchor(graph_)->at == root.at));
    }
    // Only a product's kernel can turn its results. Any other would write scraps of sectors.
    const bool is_per_row = element_count(unit.space) < at.size();
    return fusion.family == Family::contract || is_per_row || at.strides.empty() ||
           std::abs(at.strides.back()) == 1;
  }

  /// Adds the unit's uses that the fusion lacks. False if the two have no space in common.
  bool append(Fusion& fusion, const Fusion& unit, const IndexMap& at) const {
    if (unit.family == Family::reduce) fusion.family = Family::reduce;
    const bool moves = !at.is_identity();
    std::vector<std::size_t> renamed;
    for (const Use& use : unit.uses) {
      const std::optional<IndexMap> moved = moves ? compose(at, use.at) : std::nullopt;
      if (moves && !moved) return false;
      const IndexMap& seen = moves ? *moved : use.at;
      if (renamed.emplace_back(find_use(fusion, use.value, seen)) < fusion.uses.size()) continue;
      Use& added = fusion.uses.emplace_back(use);
      added.at = seen;
      for (std::size_t& operand : added.operands) operand = renamed[operand];
      if (!fusion.admit(graph_, added)) return false;
    }
    return true;
  }

  void note_joined(std::size_t group, const Fusion& unit) {
    const Use& root = unit.uses.back();
    const Node& node = graph_[root.value];
    const Fusion& fusion = groups_[group].fusion;
    home_[root.value] = group;
    for (const Value read : partition_.reads_of(graph_, fusion)) {
      if (home_[read] != no_group) groups_[home_[read]].is_read = true;
    }
    if (fusion.family == Family::contract || fusion.family == Family::opaque) return;
    if (node.is<Scatter>()) return;
    for (const Use& use : unit.uses) {
      if (is_streamed(use)) last_reader_[use.value] = group;
    }
    if (groups_[group].is_closed || root.at.size() < element_count(fusion.space)) return;
    const Chance whole{group, IndexMap::identity(root.at.size()), false};
    latest_alike_[likeness_of(node, true)] = latest_alike_[likeness_of(node, false)] = whole;
    if (!node.is<Reduce>()) return;
    Likeness per_row(node.shape, {});
    std::erase(per_row.first, 1);
    latest_alike_[per_row] = {group, root.at, false};
  }

  /// A root is stored only if it is a result, or another kernel reads it.
  void keep_what_is_needed() {
    std::vector<bool> needed(graph_.size());
    for (const Value result : program_.results) needed[result] = true;
    std::ranges::sort(groups_, std::greater(), &Group::rank);
    for (Group& group : groups_) {
      Fusion& fusion = group.fusion;
      if (fusion.family == Family::opaque) {
        // It writes all of its outputs, or none.
        const auto is_needed = [&](const Use& use) -> bool { return needed[use.value]; };
        if (std::ranges::none_of(fusion.uses, is_needed)) continue;
        for (const Use& use : fusion.uses) needed[use.value] = true;
      }
      for (Use& use : fusion.uses) use.stored = use.stored && needed[use.value];
      drop_dead_uses(fusion);
      if (fusion.uses.empty()) continue;
      if (fusion.anchor(graph_) == nullptr) fusion.family = Family::map;
      for (const Value read : partition_.reads_of(graph_, fusion)) needed[read] = true;
      partition_.fusions.push_back(std::move(fusion));
    }
    std::ranges::reverse(partition_.fusions);
    for (Value value = 0; value < needed.size(); ++value) {
      if (!needed[value]) partition_.storage[value] = Storage::none;
    }
  }

  const Program& program_;
  const Graph& graph_;
  const Target& target_;
  Partition partition_;
  /// Only the inputs and outputs have places.
  Placement placement_;
  std::vector<bool> is_final_;
  std::vector<Group> groups_;
  std::size_t next_rank_ = 0;
  /// For each value: the group of which it is a root, and the last that streamed it.
  std::vector<std::size_t> home_;
  std::vector<std::size_t> last_reader_;
  std::map<Likeness, Chance> latest_alike_;
  /// The groups that have one Scatter, by the shape of its updates.
  std::map<Dims, std::size_t> lone_scatters_;
};

}  // namespace

Partition partition(const Program& program, const Target& target) {
  return Partitioner(program, target).run();
}

}  // namespace kiln::passes
