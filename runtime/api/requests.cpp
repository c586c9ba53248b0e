// Running a JSON request: its inputs go to the device, and its outputs to files or the reply.

#include <kiln/requests.h>

#include <algorithm>
#include <mutex>

#include "runtime/api/loading.h"
#include "runtime/api/runtime.h"
#include "runtime/core/handles.h"
#include "runtime/core/layout.h"
#include "runtime/engine/call_key.h"
#include "runtime/engine/data_lengths.h"
#include "runtime/engine/folded.h"
#include "runtime/request/inspect.h"
#include "runtime/request/reply.h"
#include "runtime/request/request.h"

namespace kiln {
namespace {

using request::Request;

/// For all but warm() and explain(), which take ranges.
struct BoundRequest : Request {
  BoundRequest(const Runtime& runtime, const request::Field& root,
               const std::filesystem::path& folder)
      : Request(request::read_request(root, folder, runtime.device().wave_size)) {
    for (const NamedLength& length :
         computation.narrowed.empty() ? computation.lengths : computation.narrowed) {
      if (length.least < length.most)
        reject("lengths.{}: to be run, a length needs a value, and not a range", length.name);
    }
    if (!computation.lengths.empty()) range = computation;
    computation = fold(std::move(computation), state_of(runtime).driver->target());
    if (!range) return;
    computation = computation.at_longest();
    const ir::Program program = lower(computation, runtime.device().wave_size);
    computation.outputs.assign(program.callers_outputs().begin(), program.callers_outputs().end());
    for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i].spec = program.inputs[i];
  }

  /// Whether its plan is its own, and cannot be shared with an equal request.
  bool owns_plan() const { return range || computation.folded || computation.updates_freely; }

  /// For a model that is run at one value of each length: the model's own computation.
  std::optional<Computation> range;
};

SharedPlan prepare_own(const Runtime& runtime, const BoundRequest& request) {
  Planner& planner = state_of(runtime).planner;
  if (request.range) planner.begin_range(*request.range);
  SharedPlan plan = request.range ? planner.prepare_in_range(request.computation)
                                  : planner.prepare(request.computation);
  load_constants(runtime, request, request.computation);
  return plan;
}

PreparedRequest load(const Runtime& runtime, const Request& request, const SharedPlan& plan) {
  PreparedRequest loaded{make_handle<Plan>(plan), {}, {}};
  for (const request::Input& input : request.inputs) {
    if (input.is_constant) continue;
    if (const auto* spec = std::get_if<TensorSpec>(&input.spec)) {
      const Tensor tensor = allocate_as(runtime, *spec);
      fill(tensor, input, *request.files);
      loaded.inputs.emplace_back(tensor);
    } else {
      loaded.inputs.emplace_back(std::get<Scalar>(input.spec));
    }
  }
  for (const request::Output& output : request.outputs) {
    loaded.outputs.push_back(output.in_place
                                 ? std::get<Tensor>(loaded.inputs[*output.in_place])
                                 : allocate_as(runtime, plan->outputs[loaded.outputs.size()]));
  }
  for (const std::size_t state : request.updated)
    loaded.outputs.push_back(std::get<Tensor>(loaded.inputs[state]));
  while (loaded.outputs.size() < plan->outputs.size())
    loaded.outputs.push_back(allocate_as(runtime, plan->outputs[loaded.outputs.size()]));
  return loaded;
}

/// A PreparedRequest lists its literals among its inputs, and so the caller may change them.
SharedPlan prepare_for_any_numbers(const Runtime& runtime, const Computation& computation) {
  SharedPlan plan = state_of(runtime).planner.prepare(computation);
  if (computation.literals.empty()) return plan;
  auto guarded = std::make_shared<detail::PlanState>(*plan);
  guarded->literals = computation.literals;
  guarded->for_any_numbers = [runtime, general = computation.for_any_numbers(),
                              made = std::make_shared<std::pair<std::once_flag, SharedPlan>>()] {
    std::call_once(made->first, [&] { made->second = state_of(runtime).planner.prepare(general); });
    return made->second;
  };
  return guarded;
}

SharedPlan plan_to_run(const Runtime& runtime, const BoundRequest& request, Stats& stats) {
  if (!request.owns_plan()) {
    return state_of(runtime).planner.for_call(
        CallKey(request.computation).bytes(), [&] { return request.computation; }, &stats);
  }
  const Stats before = runtime.stats();
  SharedPlan plan = prepare_own(runtime, request);
  stats.compiled = runtime.stats().compiled - before.compiled;
  stats.cache_hits = runtime.stats().cache_hits - before.cache_hits;
  return plan;
}

/// The members of a successful reply.
std::string run(const Runtime& runtime, BoundRequest request) {
  for (const request::Input& input : request.inputs) require_values(input, *request.files);
  require_room(request, runtime.device());
  request::OutputWriter writer(request);
  Stats stats;
  std::size_t launches = 0;
  PreparedRequest loaded;
  for (;; require_room(request, runtime.device())) {
    const SharedPlan plan = plan_to_run(runtime, request, stats);
    loaded = {};
    loaded = load(runtime, request, plan);
    launches += plan->launch(plan->with_constants(loaded.inputs), loaded.outputs, nullptr, nullptr);
    runtime.default_stream().synchronize();
    if (cut_to_counts(plan->counted, loaded.outputs, request.computation, {})) break;
  }
  for (const Tensor& output : std::span(loaded.outputs).first(request.outputs.size())) {
    std::string elements(element_bytes(output.spec()), '\0');
    output.read(std::as_writable_bytes(std::span(elements)));
    writer.add(output.dtype(), output.shape(), elements);
  }
  return fmt::format(
      R"("outputs": {}, "device": "{}", "stats": {{"compiled": {}, "cache_hits": {}, "launches": {}}})",
      writer.publish(), runtime.device().id, stats.compiled, stats.cache_hits, launches);
}

}  // namespace

Reply run_request(const Runtime& runtime, std::string_view request,
                  const std::filesystem::path& folder) {
  if (request::is_blank(request)) return {};
  std::string id;
  const auto failure = [&](const Error& error) {
    return Reply{fmt::format(R"({{{}"error": {{"kind": "{}", "message": {}}}}})", id,
                             name_of(error.kind()), request::json_text(error.what())),
                 error};
  };
  try {
    const request::Field root = request::Field::parse(request);
    if (const auto given = root.find("id")) id = fmt::format(R"("id": {}, )", given->dump());
    return {"{" + id + run(runtime, {runtime, root, folder}) + "}", std::nullopt};
  } catch (const Error& error) {
    return failure(error);
  } catch (const std::exception& error) {
    return failure(Error(ErrorKind::internal, error.what()));
  }
}

PreparedRequest prepare_request(const Runtime& runtime, std::string_view request,
                                const std::filesystem::path& folder) {
  const BoundRequest read(runtime, request::Field::parse(request), folder);
  for (const request::Input& input : read.inputs) {
    if (input.is_constant || input.values.index() > 0) require_values(input, *read.files);
  }
  require_room(read, runtime.device());
  return load(runtime, read,
              read.owns_plan() ? prepare_own(runtime, read)
                               : prepare_for_any_numbers(runtime, read.computation));
}

std::string detail::quote_non_finite(std::string_view request) {
  return request::with_non_finite_quoted(request).value_or(std::string(request));
}

void store_tuning(const Runtime& runtime, std::string_view request,
                  const std::filesystem::path& folder) {
  const Computation call =
      BoundRequest(runtime, request::Field::parse(request), folder).computation;
  if (!call.tuning) reject("the request has no key 'tuning'");
  state_of(runtime).planner.store_tuning(call);
}

}  // namespace kiln
