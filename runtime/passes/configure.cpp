#include "runtime/passes/configure.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "cache/bytes.h"
#include "runtime/core/overloaded.h"
#include "runtime/core/text.h"
#include "runtime/passes/problem_text.h"
#include "runtime/passes/siblings.h"

namespace kiln::passes {
namespace {

/// Enough of a digest to tell a plan's problems apart.
constexpr std::size_t digits_in_name = 8;

std::vector<std::size_t> buffers_of(const std::vector<View*>& views) {
  std::vector<std::size_t> buffers;
  buffers.reserve(views.size());
  for (const View* view : views) buffers.push_back(view->buffer);
  std::ranges::sort(buffers);
  buffers.erase(std::unique(buffers.begin(), buffers.end()), buffers.end());
  return buffers;
}

bool same_elements(const Dims& shape, const View& a, const View& b) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    // Several threads read an element that is repeated.
    if (shape[axis] > 1 && (a.strides[axis] != b.strides[axis] || a.strides[axis] == 0))
      return false;
  }
  return a.offset == b.offset && size_of(a.dtype) == size_of(b.dtype);
}

/// A step that knows what it touches, and has no kernels yet.
Step step_for(const Accesses& accesses) {
  Step step{{},
            buffers_of(accesses.reads()),
            buffers_of(accesses.writes),
            {},
            buffers_of(accesses.gemm_operands)};
  if (accesses.scatters) {
    step.overwrites = step.writes;
    return step;
  }
  std::set<std::pair<std::size_t, std::size_t>> clashes;
  for (const View* write : accesses.writes) {
    for (const View* read : accesses.reads_in_step) {
      if (!same_elements(accesses.shape, *read, *write))
        clashes.emplace(read->buffer, write->buffer);
    }
  }
  for (const std::size_t read : buffers_of(accesses.reads_in_step)) {
    if (std::ranges::count(accesses.other_reads, read, &View::buffer) > 0 ||
        std::ranges::count(step.gemm_operands, read) > 0)
      continue;
    for (const std::size_t write : step.writes) {
      if (!clashes.contains({read, write})) step.in_place.emplace_back(read, write);
    }
  }
  for (const auto& [read, write] : accesses.updates) {
    const bool has_no_other_use =
        std::ranges::count(accesses.other_reads, read->buffer, &View::buffer) == 1 &&
        std::ranges::count(accesses.updates, read, &Accesses::Update::first) == 1;
    if (has_no_other_use && read->offset == write->offset)
      step.in_place.emplace_back(read->buffer, write->buffer);
  }
  return step;
}

/// The name with how often it has come, from the second time on.
std::string numbered(std::string_view name, std::map<std::string, int, std::less<>>& counts) {
  const int count = ++counts[std::string(name)];
  return count == 1 ? std::string(name) : fmt::format("{}.{}", name, count);
}

class Configurer {
 public:
  Configurer(const Target& target, Variant variant, const Tunings& tunings)
      : target_(target),
        variant_(variant),
        tunings_(tunings),
        counts_positions_(tunings.names_position ||
                          std::ranges::any_of(tunings.given, [](const auto& setting) {
                            return setting.first.find('@') == std::string::npos;
                          })) {}

  Schedule run(Tasks tasks) && {
    schedule_.kernels.unused = tunings_.given;
    schedule_.first_temporary = tasks.first_temporary;
    schedule_.temporaries = std::move(tasks.temporaries);
    for (std::span<Task> rest = tasks.tasks; !rest.empty();) rest = rest.subspan(add_first(rest));
    return std::move(schedule_);
  }

 private:
  /// A problem's kernels. Its views are the buffers from 0 on, and its scratch comes after them.
  /// Its numbers are the inputs from 0 on.
  struct Configured {
    std::vector<Dispatch> dispatches;
    Dims scratch;
  };

  /// The first task, with any siblings that share its launch. Gives how many those are.
  std::size_t add_first(std::span<Task> tasks) {
    const std::size_t count = counts_positions_ ? 1 : count_siblings(tasks);
    const std::optional<Target> share = count > 1 ? share_for(tasks[0], count) : std::nullopt;
    if (!share) {
      schedule_.steps.push_back(step_with_kernels(std::move(tasks[0]), target_, 1));
      return 1;
    }
    std::vector<Step> steps;
    for (Task& task : tasks.first(count))
      steps.push_back(step_with_kernels(std::move(task), *share, count));
    schedule_.steps.push_back(join_siblings(steps));
    return count;
  }

  std::optional<Target> share_for(const Task& task, std::size_t siblings) {
    const auto [known, is_new] = shares_.try_emplace({to_string(task.problem), siblings});
    if (is_new)
      known->second =
          share_for_siblings(std::get<ContractProblem>(task.problem), siblings, target_);
    return known->second;
  }

  Step step_with_kernels(Task task, const Target& target, std::size_t siblings) {
    const Accesses accesses = accesses_of(task.problem);
    Step step = step_for(accesses);

    const auto* map = std::get_if<MapProblem>(&task.problem);
    std::optional<std::pair<std::size_t, std::size_t>> copies;
    if (map != nullptr && map->is_copy() && !step.in_place.empty() &&
        std::max(step.reads[0], step.writes[0]) < schedule_.first_temporary) {
      copies = step.in_place[0];
      step.overwrites = step.reads;  // In place, by the steps that update the copy.
    }

    // What is particular to this task is set aside, so that its kernels serve any like it.
    const std::string text = to_string(task.problem);
    std::vector<std::size_t> buffers;
    for (View* view : accesses.all()) {
      if (variant_ == Variant::any_alignment && view->buffer < schedule_.first_temporary)
        view->align = size_of(view->dtype);
      buffers.push_back(std::exchange(view->buffer, buffers.size()));
    }
    std::vector<Number> numbers;
    for (Number* number : numbers_of(task.problem))
      numbers.push_back(std::exchange(*number, {number->dtype, 0, numbers.size()}));
    const auto [known, is_new] =
        configured_.try_emplace(std::to_string(siblings) + text + offsets_of(task.problem));
    if (is_new || counts_positions_)
      known->second = plan(std::move(task.problem), text, buffers.size(), target, siblings);

    for (const std::int64_t bytes : known->second.scratch) {
      buffers.push_back(schedule_.first_temporary + schedule_.temporaries.size());
      step.writes.push_back(buffers.back());
      schedule_.temporaries.push_back(bytes);
    }
    step.dispatches = known->second.dispatches;
    for (Dispatch& dispatch : step.dispatches) {
      dispatch.operators = task.operators;
      dispatch.copies = copies;
      fill_in(dispatch, buffers, numbers);
    }
    // Where blocks share a row, a second kernel reads after the first has written.
    if (std::holds_alternative<ReduceProblem>(task.problem) && step.dispatches.size() > 1)
      step.in_place.clear();
    return step;
  }

  static void fill_in(Dispatch& dispatch, const std::vector<std::size_t>& buffers,
                      const std::vector<Number>& numbers) {
    for (KernelCall::AddressGap& gap : dispatch.addresses) {
      if (gap.buffer != fault_buffer) gap.buffer = buffers[gap.buffer];
    }
    for (KernelCall::NumberGap& gap : dispatch.numbers) {
      gap.number = numbers[*gap.number.input];
      if (!dispatch.unbound.types.empty()) dispatch.unbound.types[gap.word] = gap.number.dtype;
      dispatch.words[gap.word] = gap.number.bits;
    }
    std::erase_if(dispatch.numbers,
                  [](const KernelCall::NumberGap& gap) { return !gap.number.input; });
  }

  Configured plan(Problem problem, const std::string& text, std::size_t buffers,
                  const Target& target, std::size_t siblings) {
    Tunables tunables = tunables_for(text);
    const Planning planning{target, variant_ == Variant::exact, tunables, siblings};
    Scratch scratch(buffers);
    // clang-format off
    Kernels kernels = std::visit(Overloaded{
        [&](MapProblem& map) { return Kernels{plan_map(std::move(map), planning)}; },
        [&](ReduceProblem& reduction) { return plan_reduce(std::move(reduction), planning, scratch); },
        [&](ContractProblem& product) { return plan_contract(std::move(product), planning, scratch); },
        [&](StreamedProblem& product) { return plan_streamed(product, planning, scratch); },
        [&](OpaqueProblem& opaque) { return plan_opaque(opaque, planning, scratch); }},
      problem);
    // clang-format on
    Configured configured{{}, scratch.bytes()};
    for (Kernel& kernel : kernels) {
      const auto [known, is_new] =
          sources_.try_emplace(kernel.source, schedule_.kernels.sources.size());
      if (is_new) schedule_.kernels.sources.push_back(std::move(kernel.source));
      configured.dispatches.push_back({std::move(static_cast<KernelCall&>(kernel)), known->second});
    }
    return configured;
  }

  /// Answers a planner from the tunings, and keeps a list of what it asked.
  Tunables tunables_for(const std::string& text) {
    const std::string suffix = suffix_of_names(text);
    return Tunables([this, &text, suffix,
                     stored = tunings_.stored ? tunings_.stored(text) : std::nullopt,
                     counts = std::map<std::string, int, std::less<>>()](Tunable& tunable) mutable {
      const std::string own = numbered(tunable.name, counts);
      const std::string position = numbered(tunable.name, counts_);
      Tuning& set = schedule_.kernels.tunings[text];
      const auto take = [&](const Tuning& tuning, const std::string& name) {
        const auto option = tuning.find(name);
        if (option == tuning.end() || std::ranges::count(tunable.options, option->second) == 0)
          return;
        set[own] = tunable.chosen = option->second;
        schedule_.kernels.unused.erase(name);
      };
      if (stored) {
        take(*stored, own);
      } else {
        take(tunings_.given, position);
        take(tunings_.given, own + suffix);
      }
      const bool by_position = tunings_.names_position && tunings_.names_position(tunable.name);
      tunable.name = by_position ? position : own + suffix;
      if (named_.insert(tunable.name).second) schedule_.kernels.tunables.push_back(tunable);
    });
  }

  const Target& target_;
  Variant variant_;
  const Tunings& tunings_;
  /// If so, tasks with one problem may differ, and each is planned.
  bool counts_positions_;
  Schedule schedule_;
  std::unordered_map<std::string, Configured> configured_;
  std::map<std::pair<std::string, std::size_t>, std::optional<Target>> shares_;
  std::map<Source, std::size_t, SourceOrder> sources_;
  /// How often each tunable parameter has been asked for.
  std::map<std::string, int, std::less<>> counts_;
  std::set<std::string> named_;
};

}  // namespace

std::string suffix_of_names(const std::string& problem) {
  return "@" + cache::digest_of(problem).substr(0, digits_in_name);
}

Schedule configure(Tasks tasks, const Target& target, Variant variant, const Tunings& tunings) {
  return Configurer(target, variant, tunings).run(std::move(tasks));
}

}  // namespace kiln::passes
