#include "runtime/engine/compilation.h"

#include <algorithm>

#include "runtime/core/text.h"
#include "runtime/engine/folded.h"
#include "runtime/passes/fuse_attention.h"

namespace kiln {
namespace {

/// No whole call had a tuning if it was longer.
constexpr std::size_t most_operators_of_format_1 = 1024;

/// Best first. With no way to compile, any will do.
std::vector<Variant> variants_to_find(Specialize mode, bool takes_any) {
  using enum Variant;
  if (mode == Specialize::dynamic)
    return takes_any ? std::vector{dynamic, any_alignment, exact} : std::vector{dynamic};
  return takes_any || mode == Specialize::automatic ? std::vector{exact, dynamic, any_alignment}
                                                    : std::vector{exact};
}

}  // namespace

Variant variant_to_compile(Specialize mode) {
  return mode == Specialize::exact ? Variant::exact : Variant::dynamic;
}

std::vector<Variant> variants_to_warm(Specialize mode) {
  using enum Variant;
  if (mode == Specialize::exact) return {exact};
  if (mode == Specialize::dynamic) return {dynamic, any_alignment};
  return {exact, dynamic, any_alignment};
}

Compilation::Compilation(const Computation& computation, const Target& target,
                         StoredTunings& stored, std::string_view print_after)
    : target_(target),
      names_lengths_(computation.names_lengths),
      constants_(computation.constants),
      inspection_{.after = print_after},
      has_own_tuning_(computation.tuning.has_value()) {
  ir::Program lowered = lower(computation, target.wave_size);
  if (computation.folded) lowered = computation.folded->folding.body(std::move(lowered));
  signature_ = static_cast<const ir::Signature&>(lowered);
  tasks_ = passes::plan_tasks(lowered, target, inspection_);

  std::optional<Tuning> given = computation.tuning;
  if (!given) {
    tunings_.stored = [&stored, &target](const std::string& problem) {
      return stored.find(tuning_key(problem, target));
    };
    if (computation.steps.size() <= most_operators_of_format_1 && computation.frozen == 0 &&
        computation.definitions().empty())
      given = stored.find(call_tuning_key(computation, signature_, target));
  }
  const bool is_one_operator = computation.steps.size() == 1;
  const bool is_one_task = tasks_.tasks.size() == 1;
  const bool fuses_attention = std::ranges::any_of(tasks_.tasks, passes::is_fused_attention);
  depends_on_constants_ = fuses_attention && computation.shows_constants();
  SettledPositions is_settled(lowered, is_one_operator, tasks_.tasks.size());
  if (fuses_attention && !is_one_task) is_settled.unsettle_products();
  // In a graph, a name by problem lets equal layers share their parameters.
  if (is_one_operator || is_one_task) tunings_.names_position = is_settled;
  for (const auto& setting : given.value_or(Tuning())) {
    const bool is_safe = setting.first.find('@') != std::string::npos || is_settled(setting.first);
    (is_safe ? tunings_.given : unsettled_).insert(setting);
  }
  tasks_ = passes::merge_tasks(signature_, std::move(tasks_), target, tunings_, inspection_);
}

Compilation::Compilation(const ir::Program& program, const Target& target)
    : target_(target),
      names_lengths_(false),
      signature_(static_cast<const ir::Signature&>(program)),
      tasks_(passes::plan_tasks(program, target, inspection_)),
      has_own_tuning_(false) {}

Executable& Compilation::executable(Variant variant) {
  std::optional<Executable>& planned = executables_.at(static_cast<std::size_t>(variant));
  if (planned) return *planned;
  planned = passes::plan_kernels(signature_, tasks_, target_, variant, tunings_, inspection_);
  for (passes::Dispatch& dispatch : planned->dispatches) fill_in_constants(dispatch);
  return *planned;
}

/// Hidden constants are numbered on from the inputs, but no launch supplies them.
void Compilation::fill_in_constants(KernelCall& call) const {
  const std::size_t inputs = signature_.inputs.size();
  const auto is_constant = [&](const KernelCall::NumberGap& gap) {
    return *gap.number.input >= inputs;
  };
  for (const KernelCall::NumberGap& gap : call.numbers) {
    if (is_constant(gap))
      call.words[gap.word] = gap.number.encoded(constants_[*gap.number.input - inputs]);
  }
  std::erase_if(call.numbers, is_constant);
}

std::string Compilation::printed(Variant variant) {
  // A later pass has run for each variant that was looked for, so this one goes last.
  passes::plan_kernels(signature_, tasks_, target_, variant, tunings_, inspection_);
  return inspection_.text;
}

std::vector<std::string> Compilation::warnings(Variant variant) {
  const passes::KernelSet& kernels = executable(variant).kernels;
  std::vector<std::string> warnings;
  if (has_own_tuning_) {
    for (const Tuning* settings : {&kernels.unused, static_cast<const Tuning*>(&unsettled_)}) {
      for (const auto& [name, option] : *settings) {
        warnings.push_back(
            fmt::format("this plan cannot have {} at {}; kiln explain lists its tunable parameters",
                        quote(name), quote(option)));
      }
    }
  } else if (!unsettled_.empty() && std::ranges::none_of(kernels.tunings, [&](const auto& tuned) {
               return tunings_.stored(tuned.first).has_value();
             })) {
    warnings.push_back(
        fmt::format("a stored tuning sets {} by its position, which does not tell this plan's "
                    "kernels apart; run kiln tune again",
                    quote(unsettled_.begin()->first)));
  }
  return warnings;
}

std::optional<Variant> Compilation::find_variant(
    Specialize mode, BinaryStore& store,
    const std::function<bool(const Source&, Origin)>& is_stored) {
  // A range is warmed with dynamic kernels, whatever the mode.
  const std::vector<Variant> variants =
      variants_to_find(mode, names_lengths_ || !store.can_compile(target_));
  // Any kernel at hand is better than a trip to the server for each new shape.
  for (const Origin furthest : {Origin::disk, Origin::remote}) {
    if (variants.size() == 1 || (furthest == Origin::remote && !store.has_remote(target_))) break;
    for (const Variant variant : variants) {
      const auto has = [&](const passes::KernelSet& kernels) {
        return std::ranges::all_of(
            kernels.sources, [&](const Source& source) { return is_stored(source, furthest); });
      };
      // The first task's kernels usually show that the rest need not be planned.
      if (tasks_.tasks.size() > 1 &&
          !has(passes::configure({{tasks_.tasks[0]}, tasks_.first_temporary, {}}, target_, variant,
                                 tunings_)
                   .kernels))
        continue;
      if (has(executable(variant).kernels)) return variant;
    }
  }
  return std::nullopt;
}

}  // namespace kiln
