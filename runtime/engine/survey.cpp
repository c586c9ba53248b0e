#include "runtime/engine/survey.h"

#include "runtime/core/error.h"
#include "runtime/core/limits.h"

namespace kiln {
namespace {

std::size_t count_combinations(const Computation& computation) {
  double count = 1;
  for (const NamedLength& length : computation.lengths)
    count *= static_cast<double>(length.most - length.least) + 1;
  const auto operators = static_cast<double>(computation.steps.size());
  if (count > limits::length_combinations || count * operators > limits::operators_over_lengths) {
    fail(ErrorKind::limit,
         "{:.0f} combinations of lengths, with {:.0f} operator(s) each, are past the limit of {} "
         "combinations or {} operators in all; narrow the ranges",
         count, operators, limits::length_combinations, limits::operators_over_lengths);
  }
  return static_cast<std::size_t>(count);
}

/// The last length counts fastest.
Dims combination(std::span<const NamedLength> lengths, std::int64_t number) {
  Dims values(lengths.size());
  for (std::size_t i = lengths.size(); i-- > 0;) {
    const std::int64_t count = lengths[i].most - lengths[i].least + 1;
    values[i] = lengths[i].least + number % count;
    number /= count;
  }
  return values;
}

/// What the threads have found. It does not depend on which of them came first.
class Findings {
 public:
  void add(const Dims& lengths, Executable& executable) {
    const std::scoped_lock lock(mutex_);
    workspace_bytes_ = std::max(workspace_bytes_, executable.workspace_bytes);
    std::vector<bool> seen(executable.kernels.sources.size());
    for (passes::Dispatch& dispatch : executable.dispatches) {
      if (seen[dispatch.source]) continue;
      seen[dispatch.source] = true;
      Source& source = executable.kernels.sources[dispatch.source];
      const auto [known, is_new] = needs_.try_emplace(source);
      if (is_new || lengths < known->second.lengths)
        known->second = {std::move(source), lengths, std::move(dispatch)};
    }
  }

  void add_refusal(const Dims& lengths, const Error& error) {
    const std::scoped_lock lock(mutex_);
    if (refusals_++ == 0 || lengths < first_refusal_.first)
      first_refusal_ = {lengths, error.what()};
  }

  Survey finish(std::span<const NamedLength> lengths, const Log& log) {
    if (refusals_ > 0) {
      log.warn(fmt::format("the request is refused at {} of its lengths, first at {}: {}",
                           refusals_, to_string(lengths, first_refusal_.first),
                           first_refusal_.second));
    }
    Survey found{{}, workspace_bytes_};
    for (auto& [key, need] : needs_) found.kernels.push_back(std::move(need));
    std::ranges::stable_sort(found.kernels, {}, &Survey::Need::lengths);
    return found;
  }

 private:
  std::mutex mutex_;
  std::map<Source, Survey::Need, SourceOrder> needs_;
  std::size_t workspace_bytes_ = 0;
  std::size_t refusals_ = 0;
  std::pair<Dims, std::string> first_refusal_;
};

}  // namespace

Survey survey(const Computation& computation, Constants constants, const Target& target,
              StoredTunings& stored, const Parallelism& parallelism, const Log& log) {
  Findings findings;
  const auto plan = [&](std::size_t number) {
    const Dims values = combination(computation.lengths, static_cast<std::int64_t>(number));
    try {
      const Computation bound = computation.at(values);
      Compilation compilation(bound, target, stored);
      findings.add(values, compilation.executable(Variant::dynamic));
      if (constants == Constants::any && compilation.depends_on_constants()) {
        Compilation general(bound.for_any_numbers(), target, stored);
        findings.add(values, general.executable(Variant::dynamic));
      }
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::internal) throw;
      findings.add_refusal(values, error);
    }
  };
  work_through("lengths", count_combinations(computation), parallelism,
               [&](Backlog& backlog) { backlog.drain(plan); });
  return findings.finish(computation.lengths, log);
}

}  // namespace kiln
