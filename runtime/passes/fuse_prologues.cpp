#include "runtime/passes/fuse_prologues.h"

#include <algorithm>

#include "runtime/core/layout.h"
#include "runtime/families/space.h"
#include "runtime/passes/problem_text.h"

namespace kiln::passes {
namespace {

/// So that the arguments of a prologue and an epilogue together have room.
constexpr std::size_t most_streamed_views = 16;
constexpr std::size_t most_streamed_rank = 8;

bool can_be_prologue(const MapProblem& map) {
  const auto is_strided = [](const Load& load) {
    return load.is_plain() && load.view().group == 1;
  };
  return map.outputs.size() == 1 && !map.is_copy() && map.expression.shifts.empty() &&
         !map.expression.looks_up() && !map.inputs.empty() &&
         map.inputs.size() <= prologue_capacity.loads &&
         map.expression.terms.size() <= prologue_capacity.nodes &&
         std::ranges::all_of(map.inputs, is_strided);
}

IndexMap map_of(const Dims& shape, const View& view) { return {shape, view.strides, view.offset}; }

/// Sorts the axes into the batch, m, n and k.
void group_axes(StreamedProblem& problem, std::size_t kept, const Dims& weight_strides) {
  std::vector<std::size_t> order;
  const auto append = [&](const auto& belongs) {
    const std::size_t begin = order.size();
    for (std::size_t axis = 0; axis < problem.shape.size(); ++axis) {
      if (belongs(axis) && std::ranges::count(order, axis) == 0) order.push_back(axis);
    }
    return contraction::AxisGroup{begin, order.size()};
  };
  problem.batch = append([&](std::size_t axis) {
    return axis < kept && weight_strides[axis] != 0 && problem.rows.strides[axis] != 0;
  });
  problem.m = append([&](std::size_t axis) { return axis < kept && weight_strides[axis] == 0; });
  problem.n = append([&](std::size_t axis) { return axis < kept; });
  problem.k = append([](std::size_t /*axis*/) { return true; });
  reorder_axes(problem.shape, problem.views(), order);
}

/// The product, with the map in place of one operand. Nothing unless the map's inputs have strides
/// over the product's space, once that is split.
std::optional<StreamedProblem> with_prologue(const ContractProblem& product, std::size_t operand,
                                             const MapProblem& map) {
  const contraction::Addressing weights(product.operands.at(operand), product.shape);
  const contraction::Addressing rows(product.operands.at(1 - operand), product.shape);
  if (weights.is_guarded() || rows.is_guarded()) return std::nullopt;
  const IndexMap stored = map_of(product.shape, weights.data());
  std::optional<IndexMap> index =
      inverse(map_of(map.shape, map.outputs[0]), element_count(map.shape));
  if (index) index = compose(stored, *index);
  if (!index) return std::nullopt;

  StreamedProblem problem{.shape = product.shape,
                          .rows = rows.data(),
                          .prologue = map.expression,
                          .inputs = product.inputs,
                          .outputs = product.outputs,
                          .expression = product.expression};
  std::erase(problem.shape, 1);
  std::vector<IndexMap> maps;
  for (const Load& load : map.inputs) {
    const std::optional<IndexMap> read = compose(*index, map_of(map.shape, load.view()));
    const std::optional<Dims> finer =
        read ? common_refinement(problem.shape, read->shape) : std::nullopt;
    if (!finer) return std::nullopt;
    problem.shape = *finer;
    maps.push_back(*read);
  }
  for (View* view : problem.views())
    view->strides = strides_over(map_of(product.shape, *view), problem.shape).value();
  for (std::size_t i = 0; i < maps.size(); ++i) {
    View& view = problem.prologue_inputs.emplace_back(map.inputs[i]).views[0];
    view.offset = maps[i].offset;
    view.strides = strides_over(maps[i], problem.shape).value();
  }
  if (problem.views().size() > most_streamed_views || problem.shape.size() > most_streamed_rank)
    return std::nullopt;

  const std::int64_t results = contraction::AxisGroup{0, product.kept}.size(product.shape);
  std::size_t kept = 0;
  while (contraction::AxisGroup{0, kept}.size(problem.shape) < results) ++kept;
  group_axes(problem, kept, strides_over(stored, problem.shape).value());
  return problem;
}

/// Whether a tuning was made for the two kernels, and none for the one.
bool were_tuned_apart(const Problem& map, const Problem& product, const Problem& both,
                      const Tunings& tunings) {
  const auto is_for_either = [&](const auto& setting) {
    const std::string& name = setting.first;
    if (name.find('@') == std::string::npos) return name.starts_with("contract.");
    return name.ends_with(suffix_of_names(to_string(map))) ||
           name.ends_with(suffix_of_names(to_string(product)));
  };
  const auto has_stored = [&](const Problem& problem) {
    return tunings.stored && tunings.stored(to_string(problem));
  };
  return (std::ranges::any_of(tunings.given, is_for_either) ||
          (has_stored(map) && has_stored(product))) &&
         !has_stored(both);
}

class PrologueFuser {
 public:
  PrologueFuser(Tasks tasks, const Target& target, const Tunings& tunings)
      : result_(std::move(tasks)),
        tasks_(result_.tasks),
        target_(target),
        tunings_(tunings),
        buffers_(result_.first_temporary + result_.temporaries.size()) {
    for (std::size_t task = 0; task < tasks_.size(); ++task) {
      const Accesses accesses = accesses_of(tasks_[task].problem);
      for (const View* view : accesses.reads()) ++buffers_[view->buffer].reads;
      for (const View* view : accesses.writes) buffers_[view->buffer].writers.push_back(task);
    }
  }

  Tasks run() && {
    std::vector<bool> is_gone(tasks_.size());
    for (std::size_t task = 0; task < tasks_.size(); ++task) {
      if (const std::optional<std::size_t> map = fuse_into(task)) is_gone[*map] = true;
    }
    std::vector<Task> left;
    for (std::size_t task = 0; task < tasks_.size(); ++task) {
      if (!is_gone[task]) left.push_back(std::move(tasks_[task]));
    }
    tasks_ = std::move(left);
    return std::move(result_);
  }

 private:
  struct Buffer {
    std::size_t reads = 0;
    /// Rising.
    std::vector<std::size_t> writers;
  };

  /// The map that writes a temporary for this one read, if it could as well run with its reader.
  std::optional<std::size_t> map_behind(const View& operand, std::size_t reader) const {
    const Buffer& buffer = buffers_[operand.buffer];
    if (operand.buffer < result_.first_temporary || buffer.reads != 1 || buffer.writers.size() != 1)
      return std::nullopt;
    const std::size_t writer = buffer.writers[0];
    const auto* map = std::get_if<MapProblem>(&tasks_[writer].problem);
    const auto is_overwritten = [&](const Load& load) {
      if (load.view().is_iota()) return false;
      const std::vector<std::size_t>& writers = buffers_[load.view().buffer].writers;
      const auto next = std::ranges::upper_bound(writers, writer);
      return next != writers.end() && *next <= reader;
    };
    if (map == nullptr || !can_be_prologue(*map) ||
        std::ranges::any_of(map->inputs, is_overwritten))
      return std::nullopt;
    return writer;
  }

  /// Gives the task that became its prologue, if one did.
  std::optional<std::size_t> fuse_into(std::size_t reader) {
    Task& task = tasks_[reader];
    const auto* product = std::get_if<ContractProblem>(&task.problem);
    for (std::size_t operand = 2; product != nullptr && operand-- > 0;) {
      const View& view = product->operands.at(operand).tensor.view;
      const std::optional<std::size_t> writer = map_behind(view, reader);
      if (!writer) continue;
      const Task& map = tasks_[*writer];
      std::optional<StreamedProblem> both =
          with_prologue(*product, operand, std::get<MapProblem>(map.problem));
      if (!both || !streaming_pays(*both, *product, target_) ||
          were_tuned_apart(map.problem, task.problem, *both, tunings_))
        continue;
      result_.temporaries[view.buffer - result_.first_temporary] = 0;
      std::vector<std::size_t> operators;
      std::ranges::set_union(map.operators, task.operators, std::back_inserter(operators));
      task = {std::move(*both), std::move(operators)};
      return writer;
    }
    return std::nullopt;
  }

  Tasks result_;
  std::vector<Task>& tasks_;
  const Target& target_;
  const Tunings& tunings_;
  std::vector<Buffer> buffers_;
};

}  // namespace

Tasks fuse_prologues(Tasks tasks, const Target& target, const Tunings& tunings) {
  return PrologueFuser(std::move(tasks), target, tunings).run();
}

}  // namespace kiln::passes
