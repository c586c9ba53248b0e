#include "runtime/passes/task_merger.h"

#include <algorithm>

#include "runtime/passes/problem_text.h"

namespace kiln::passes {
namespace {

/// Whether a tuning was made for the two kernels, and none for the one.
bool were_tuned_apart(const Problem& first, const Problem& second, const Problem& both,
                      const Tunings& tunings) {
  const auto is_for_either = [&](const auto& setting) {
    const std::string& name = setting.first;
    if (name.find('@') == std::string::npos) return name.starts_with("contract.");
    return name.ends_with(suffix_of_names(passes::to_string(first))) ||
           name.ends_with(suffix_of_names(passes::to_string(second)));
  };
  const auto has_stored = [&](const Problem& problem) {
    return tunings.stored && tunings.stored(passes::to_string(problem));
  };
  return (std::ranges::any_of(tunings.given, is_for_either) ||
          (has_stored(first) && has_stored(second))) &&
         !has_stored(both);
}

}  // namespace

std::size_t append_terms(Expression& expression, const Expression& more, std::size_t first_input) {
  const std::size_t first_term = expression.terms.size();
  for (Expression::Term term : more.terms) {
    for (std::size_t& operand : term.operands) operand += first_term;
    if (term.kind == Expression::Term::Kind::number) term.index += expression.numbers.size();
    if (term.kind == Expression::Term::Kind::load) term.index += first_input;
    expression.terms.push_back(std::move(term));
  }
  std::ranges::copy(more.numbers, std::back_inserter(expression.numbers));
  return first_term;
}

TaskMerger::TaskMerger(Tasks tasks, const Tunings& tunings, Pays pays)
    : result_(std::move(tasks)),
      tunings_(tunings),
      pays_(std::move(pays)),
      buffers_(result_.first_temporary + result_.temporaries.size()),
      is_gone_(size()) {
  for (std::size_t task = 0; task < size(); ++task) {
    const Accesses accesses = accesses_of(result_.tasks[task].problem);
    for (const View* view : accesses.reads()) ++buffers_[view->buffer].reads;
    for (const View* view : accesses.writes) buffers_[view->buffer].writers.push_back(task);
  }
}

/// Whether nothing that the writer reads is overwritten before the reader ends.
bool TaskMerger::can_wait(std::size_t writer, std::size_t reader) {
  return std::ranges::none_of(
      accesses_of(result_.tasks[writer].problem).reads(), [&](const View* view) {
        const std::vector<std::size_t>& writers = buffers_[view->buffer].writers;
        const auto next = std::ranges::upper_bound(writers, writer);
        return next != writers.end() && *next <= reader;
      });
}

bool TaskMerger::should_merge(Problem& writer, Problem& reader, Problem& both) {
  std::string key;
  for (Problem* each : {&writer, &reader, &both}) key += to_string(*each) + offsets_of(*each);
  const auto [verdict, is_new] = verdicts_.try_emplace(std::move(key));
  if (is_new)
    verdict->second =
        pays_(writer, reader, both) && !were_tuned_apart(writer, reader, both, tunings_);
  return verdict->second;
}

bool TaskMerger::merge_writer(const View& read, std::size_t reader, const Merge& merge) {
  const std::size_t buffer = read.buffer;
  if (buffer < result_.first_temporary || buffer >= buffers_.size() ||
      buffers_[buffer].reads != 1 || buffers_[buffer].writers.size() != 1)
    return false;
  const std::size_t writer = buffers_[buffer].writers[0];
  if (!can_wait(writer, reader)) return false;
  std::optional<Problem> both = merge(problem(writer));
  if (!both || !replace(writer, reader, std::move(*both))) return false;
  result_.temporaries[buffer - result_.first_temporary] = 0;
  return true;
}

/// Whether they read a buffer in common, and no task up to the second touches what the first
/// writes.
bool TaskMerger::are_independent_readers(std::size_t first, std::size_t second) {
  const Accesses own = accesses_of(result_.tasks[first].problem);
  for (std::size_t task = first + 1; task <= second; ++task) {
    if (!is_gone_[task] &&
        share_a_buffer(own.writes, accesses_of(result_.tasks[task].problem).all()))
      return false;
  }
  return share_a_buffer(own.reads(), accesses_of(result_.tasks[second].problem).reads());
}

bool TaskMerger::merge_readers(std::size_t first, std::size_t second, const MergeBoth& merge) {
  if (is_gone_[first]) return false;
  std::optional<Problem> both = merge(problem(first), problem(second));
  if (!both || !are_independent_readers(first, second) || !can_wait(first, second) ||
      !replace(first, second, std::move(*both)))
    return false;
  for (const View* view : accesses_of(result_.tasks[first].problem).writes) {
    std::vector<std::size_t>& writers = buffers_[view->buffer].writers;
    std::ranges::replace(writers, first, second);
  }
  return true;
}

bool TaskMerger::replace(std::size_t first, std::size_t second, Problem both) {
  if (!should_merge(result_.tasks[first].problem, result_.tasks[second].problem, both))
    return false;
  std::vector<std::size_t> operators;
  std::ranges::set_union(result_.tasks[first].operators, result_.tasks[second].operators,
                         std::back_inserter(operators));
  result_.tasks[second] = {std::move(both), std::move(operators)};
  is_gone_[first] = true;
  return true;
}

Tasks TaskMerger::finish() && {
  std::vector<Task> left;
  for (std::size_t task = 0; task < size(); ++task) {
    if (!is_gone_[task]) left.push_back(std::move(result_.tasks[task]));
  }
  result_.tasks = std::move(left);
  return std::move(result_);
}

}  // namespace kiln::passes
