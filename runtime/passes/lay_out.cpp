#include "runtime/passes/lay_out.h"

#include <algorithm>
#include <map>

#include "runtime/core/layout.h"
#include "runtime/families/access.h"
#include "runtime/passes/ir_names.h"
#include "runtime/passes/strides.h"

namespace kiln::passes {
namespace {

using Family = Fusion::Family;

/// A value that is to be seen at a place, such as a piece of a concatenation.
struct Part {
  Value value;
  Place place;
  /// The fusion that then scatters over that place, if any does.
  const Fusion* overwriter = nullptr;
};

class Layouter {
 public:
  Layouter(const Program& program, const Partition& partition, const Target& target)
      : graph_(program.graph),
        partition_(partition),
        target_(target),
        placement_(program, partition),
        users_(graph_.size()),
        overwriters_(graph_.size()),
        result_{{}, placement_.next_buffer(), {}} {
    for (const Fusion& fusion : partition.fusions) {
      for (const Value read : partition.reads_of(graph_, fusion)) {
        std::vector<const Fusion*>& readers = users_[read].readers;
        if (readers.empty() || readers.back() != &fusion) readers.push_back(&fusion);
      }
      for (const Use& use : fusion.uses) {
        if (use.stored) users_[use.value].writer = &fusion;
      }
    }
  }

  Tasks run() && {
    for (const Fusion& fusion : partition_.fusions) stage_misfits(fusion);
    // Backwards, so that each value's readers know what they write.
    for (auto fusion = partition_.fusions.rbegin(); fusion != partition_.fusions.rend(); ++fusion) {
      for (const Use& use : fusion->uses) {
        if (use.stored && !placement_.has_place(use.value))
          allocate(use.value, choose_strides(use.value, users_[use.value], placement_, target_));
      }
      drop_if_it_only_moves(*fusion);
      if (fusion->scatters(graph_)) place_updated_values(*fusion);
    }
    for (const auto& [value, callers] : staged_) {
      if (graph_[value].is<Input>())
        add_copy(graph_[value].dtype, callers, placement_.place_of(value));
    }
    for (const Fusion& fusion : partition_.fusions) add_tasks(fusion);
    result_.temporaries = placement_.temporaries();
    return std::move(result_);
  }

 private:
  void allocate(Value value, IndexMap map) {
    placement_.set_place(
        value, placement_.allocate(partition_.stored_dtype(graph_, value), std::move(map)));
  }

  /// One of the caller's tensors whose strides a kernel cannot follow goes through a temporary.
  void stage_misfits(const Fusion& fusion) {
    const auto stage = [&](Value value) {
      if (staged_.emplace(value, placement_.place_of(value)).second)
        allocate(value, IndexMap::identity(element_count(graph_[value].shape)));
    };
    if (fusion.family != Family::opaque) {
      for (const Value value : placement_.addresses(fusion).misfits) stage(value);
      return;
    }
    for (const Use& use : fusion.uses) {
      if (!suits_users(use.value, {&fusion, {}}, placement_, target_)) stage(use.value);
    }
  }

  /// What a fusion moves, and where to. None if it does more, or strides cannot say where.
  std::vector<Part> parts_moved_by(const Fusion& fusion) const {
    const Use* moved = fusion.moved(graph_);
    if (moved == nullptr) return {};
    const Node& node = graph_[moved->value];
    const Use& stored = fusion.uses.back();
    const Place to = placement_.place_of(stored.value);
    std::optional<IndexMap> map = inverse(moved->at, element_count(node.shape));
    if (map) map = compose(*map, stored.at);
    if (map) map = compose(*map, to.map);
    if (!map) return {};
    const Fusion* overwriter = overwriters_[stored.value];
    if (moved->loaded) return {{moved->value, {to.buffer, *map}, overwriter}};

    const std::optional<Dims> strides = strides_over(*map, node.shape);
    if (!strides) return {};
    const std::size_t axis = node.as<Concat>()->axis;
    std::vector<Part> parts;
    for (const Value piece : node.operands) {
      parts.push_back(
          {piece, {to.buffer, coalesce({graph_[piece].shape, *strides, map->offset})}, overwriter});
      map->offset += graph_[piece].shape[axis] * (*strides)[axis];
    }
    return parts;
  }

  /// Whether a value is needed during a Scatter over it, or after.
  bool outlives(Value value, const Fusion& overwriter) const {
    const Fusion* last = users_[value].readers.back();
    if (last != &overwriter) return last > &overwriter;
    const auto is_updated = [&](const Use& use) {
      return use.stored && partition_.source_of(graph_, graph_[use.value].operands[0]) == value;
    };
    return std::ranges::count(partition_.reads_of(graph_, overwriter), value) > 1 ||
           std::ranges::none_of(overwriter.uses, is_updated);
  }

  /// Has the part's writer put it there, if that can be done.
  bool write_in_place(const Part& part) {
    const Value source = partition_.source_of(graph_, part.value);
    const Node& node = graph_[source];
    if (placement_.has_place(source) || partition_.stored_dtype(graph_, source) != node.dtype)
      return false;
    if (part.overwriter != nullptr && outlives(source, *part.overwriter)) return false;
    const std::optional<Place> seen = placement_.through_views(part.value);
    std::optional<IndexMap> map =
        seen ? inverse(seen->map, element_count(node.shape)) : std::nullopt;
    if (map) map = compose(*map, part.place.map);
    if (!map) return false;
    // Products whose results interleave would each write scraps of the same sectors.
    const auto fills_sectors = [&](std::size_t axis) {
      return map->strides[axis] == 1 &&
             map->shape[axis] * bytes_per_element(node.dtype) >= memory_sector_bytes;
    };
    if (users_[source].writer->family == Family::contract &&
        compact(*map).strides != map->strides &&
        std::ranges::none_of(axes_from(0, map->shape.size()), fills_sectors))
      return false;
    placement_.set_place(source, Place{part.place.buffer, *map});
    if (suits_users(source, users_[source], placement_, target_)) {
      overwriters_[source] = part.overwriter;
      return true;
    }
    placement_.set_place(source, std::nullopt);
    return false;
  }

  void drop_if_it_only_moves(const Fusion& fusion) {
    std::vector<Part> parts = parts_moved_by(fusion);
    if (std::erase_if(parts, [&](const Part& part) { return write_in_place(part); }) > 0)
      left_to_copy_[&fusion] = std::move(parts);
  }

  /// A Scatter stores only its updates, so its place must hold the rest by then.
  void place_updated_values(const Fusion& fusion) {
    for (const Use& use : fusion.uses) {
      if (!use.stored) continue;
      const Part rest{graph_[use.value].operands[0], placement_.place_of(use.value), &fusion};
      if (!write_in_place(rest)) left_to_copy_[&fusion].push_back(rest);
    }
  }

  void add_tasks(const Fusion& fusion) {
    const auto copies = left_to_copy_.find(&fusion);
    if (copies != left_to_copy_.end()) {
      for (const Part& part : copies->second) {
        const Node& node = graph_[part.value];
        const std::optional<View> from = placement_.whole(part.value, false);
        add_copy(node.shape, from ? *from : copy_whole(part.value),
                 placement_.view(part.place, node.dtype, node.shape).value());
        result_.tasks.back().operators = operators_in(fusion);
      }
    }
    if (copies == left_to_copy_.end() || fusion.scatters(graph_)) {
      Problem problem =
          describe(fusion, placement_, [&](Value value) { return copy_whole(value); });
      if (auto* reduction = std::get_if<ReduceProblem>(&problem)) copy_uncoalesced(*reduction);
      if (auto* opaque = std::get_if<OpaqueProblem>(&problem)) allocate_unread(*opaque);
      result_.tasks.push_back({std::move(problem), operators_in(fusion)});
    }
    for (const Use& use : fusion.uses) {
      if (const auto staged = staged_.find(use.value); use.stored && staged != staged_.end())
        add_copy(graph_[use.value].dtype, placement_.place_of(use.value), staged->second);
    }
  }

  std::vector<std::size_t> operators_in(const Fusion& fusion) const {
    std::vector<std::size_t> calls;
    for (const Use& use : fusion.uses) {
      if (const auto call = graph_[use.value].call; call && !use.loaded) calls.push_back(*call);
    }
    std::ranges::sort(calls);
    calls.erase(std::unique(calls.begin(), calls.end()), calls.end());
    return calls;
  }

  void copy_uncoalesced(ReduceProblem& problem) {
    for (const std::size_t input : uncoalesced_inputs(problem)) {
      View& view = problem.inputs[input].views[0];
      const View copy = new_row_major(view.dtype, problem.shape);
      add_copy(problem.shape, std::exchange(view, copy), copy);
    }
  }

  void allocate_unread(OpaqueProblem& problem) {
    for (Placed& output : problem.outputs) {
      if (output.view.buffer == no_buffer)
        output.view = new_row_major(output.view.dtype, output.shape);
    }
  }

  /// From its source up, with a copy wherever no map can go on, and one at the end.
  View copy_whole(Value value) {
    if (const auto known = copies_.find(value); known != copies_.end()) return known->second;
    const DType dtype = graph_[value].dtype;
    const auto copied = [&](const Place& from) {
      Place to = placement_.allocate(dtype, IndexMap::identity(from.map.size()));
      add_copy(dtype, from, to);
      return to;
    };
    std::vector<Value> views;
    const Value source = partition_.source_of(graph_, value);
    for (Value view = value; view != source; view = graph_[view].operands[0]) views.push_back(view);
    Place place = placement_.place_of(source);
    for (; !views.empty(); views.pop_back()) {
      const IndexMap view = IndexMap::of_view(graph_, graph_[views.back()]);
      if (!compose(view, place.map)) place = copied(place);
      place.map = compose(view, place.map).value();
    }
    if (!IndexMap{place.map.shape, place.map.strides}.is_identity()) place = copied(place);
    return copies_[value] = placement_.view(place, dtype, graph_[value].shape).value();
  }

  View new_row_major(DType dtype, const Dims& shape) {
    return placement_.view(placement_.allocate(dtype, IndexMap::row_major(shape)), dtype, shape)
        .value();
  }

  /// One of the two is row-major.
  void add_copy(DType dtype, const Place& from, const Place& to) {
    const Dims shape = common_refinement(from.map.shape, to.map.shape).value();
    add_copy(shape, placement_.view(from, dtype, shape).value(),
             placement_.view(to, dtype, shape).value());
  }

  void add_copy(const Dims& shape, const View& from, const View& to) {
    result_.tasks.push_back({copy_problem(shape, from, to)});
  }

  const Graph& graph_;
  const Partition& partition_;
  const Target& target_;
  Placement placement_;
  std::vector<Users> users_;
  /// For each value, Part::overwriter of the place that it was given.
  std::vector<const Fusion*> overwriters_;
  /// The caller's own place for each value that goes through a temporary.
  std::map<Value, Place> staged_;
  /// For each fusion that was dropped, or that scatters: the parts that it could not pass to their
  /// writers.
  std::map<const Fusion*, std::vector<Part>> left_to_copy_;
  std::map<Value, View> copies_;
  Tasks result_;
};

}  // namespace

Tasks lay_out(const Program& program, const Partition& partition, const Target& target) {
  return Layouter(program, partition, target).run();
}

}  // namespace kiln::passes
