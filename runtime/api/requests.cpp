// Running a JSON request: its inputs go to the device, and its outputs to files or the reply.

#include <kiln/requests.h>

#include <algorithm>
#include <mutex>

#include "runtime/api/runtime.h"
#include "runtime/core/handles.h"
#include "runtime/core/layout.h"
#include "runtime/engine/call_key.h"
#include "runtime/engine/data_lengths.h"
#include "runtime/engine/tensor.h"
#include "runtime/request/inspect.h"
#include "runtime/request/reply.h"
#include "runtime/request/request.h"

namespace kiln {
namespace {

using request::Request;

/// A tensor with no more alignment than its spec says, so that a request can replay any call.
Tensor allocate_as(const Runtime& runtime, const TensorSpec& spec) {
  const Reach reach = reach_of(spec);
  const auto skipped = static_cast<std::int64_t>(spec.align % widest_access / size_of(spec.dtype));
  return runtime.empty({spec.dtype, {skipped + reach.size()}})
      .view(spec.shape, spec.strides, skipped - reach.begin);
}

/// All the memory that it spans, a piece at a time.
void fill(const Tensor& tensor, const request::Random& random) {
  constexpr std::int64_t piece = std::int64_t{1} << 23;
  const Reach reach = reach_of(tensor.spec());
  std::vector<std::byte> bytes;
  for (std::int64_t done = 0; done < reach.size(); done += piece) {
    const std::int64_t count = std::min(piece, reach.size() - done);
    bytes.resize(static_cast<std::size_t>(count) * size_of(tensor.dtype()));
    random.fill(bytes, static_cast<std::uint64_t>(done));
    tensor.view({count}, {}, reach.begin + done).write(bytes);
  }
}

void fill(const Tensor& tensor, const std::string& elements) {
  tensor.write(std::as_bytes(std::span(elements)));
}

void fill(const Tensor& tensor, const request::NpyFile& file) {
  const std::string elements = request::read_npy_elements(file.path, file.header);
  if (is_row_major(file.header.spec)) return fill(tensor, elements);
  // Fortran's order is the row-major order of the transpose.
  const auto reversed = [](const Dims& dims) { return Dims(dims.rbegin(), dims.rend()); };
  fill(tensor.view(reversed(tensor.shape()), reversed(tensor.strides())), elements);
}

void fill(const Tensor& /*tensor*/, std::monostate /*no values*/) {}

/// For all but warm() and explain(), which take ranges.
Request read_bound(const Runtime& runtime, const request::Field& root,
                   const std::filesystem::path& folder) {
  Request request = request::read_request(root, folder, runtime.device().wave_size);
  for (const NamedLength& length : request.computation.lengths)
    reject("lengths.{}: to be run, a length needs a value, and not a range", length.name);
  return request;
}

void require_values(const Request& request) {
  for (const request::Input& input : request.inputs) {
    if (std::holds_alternative<TensorSpec>(input.spec) && input.values.index() == 0)
      reject("{}: to be run, a tensor needs one of data, file and random", input.place);
  }
}

/// Before anything is compiled or allocated.
void require_room(const Request& request, const DeviceInfo& device) {
  std::uint64_t bytes = 0;
  const auto count = [&](const TensorSpec& spec) {
    bytes += static_cast<std::uint64_t>(reach_of(spec).size()) * size_of(spec.dtype);
  };
  for (const request::Input& input : request.inputs) {
    if (const auto* spec = std::get_if<TensorSpec>(&input.spec)) count(*spec);
  }
  for (std::size_t i = 0; i < request.outputs.size(); ++i) {
    if (!request.outputs[i].in_place) count(request.computation.outputs[i]);
  }
  if (bytes > device.memory_bytes) {
    fail(ErrorKind::limit, "the request's tensors take {} bytes, past the {} of {}", bytes,
         device.memory_bytes, device.id);
  }
}

PreparedRequest load(const Runtime& runtime, const Request& request, const SharedPlan& plan) {
  PreparedRequest loaded{make_handle<Plan>(plan), {}, {}};
  for (const request::Input& input : request.inputs) {
    if (const auto* spec = std::get_if<TensorSpec>(&input.spec)) {
      const Tensor tensor = allocate_as(runtime, *spec);
      std::visit([&](const auto& values) { fill(tensor, values); }, input.values);
      loaded.inputs.emplace_back(tensor);
    } else {
      loaded.inputs.emplace_back(std::get<Scalar>(input.spec));
    }
  }
  for (std::size_t i = 0; i < plan->outputs.size(); ++i) {
    const auto in_place = i < request.outputs.size() ? request.outputs[i].in_place : std::nullopt;
    loaded.outputs.push_back(in_place ? std::get<Tensor>(loaded.inputs[*in_place])
                                      : allocate_as(runtime, plan->outputs[i]));
  }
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

/// The members of a successful reply.
std::string run(const Runtime& runtime, Request request) {
  require_values(request);
  require_room(request, runtime.device());
  request::OutputWriter writer(request);
  Stats stats;
  std::size_t launches = 0;
  PreparedRequest loaded;
  for (;; require_room(request, runtime.device())) {
    const SharedPlan plan = state_of(runtime).planner.for_call(
        CallKey(request.computation).bytes(), [&] { return request.computation; }, &stats);
    loaded = {};
    loaded = load(runtime, request, plan);
    launches += plan->launch(loaded.inputs, loaded.outputs, nullptr, nullptr);
    runtime.default_stream().synchronize();
    if (cut_to_counts(plan->counted, loaded.outputs, request.computation, {})) break;
  }
  for (const Tensor& output : loaded.outputs) {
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
    return {"{" + id + run(runtime, read_bound(runtime, root, folder)) + "}", std::nullopt};
  } catch (const Error& error) {
    return failure(error);
  } catch (const std::exception& error) {
    return failure(Error(ErrorKind::internal, error.what()));
  }
}

PreparedRequest prepare_request(const Runtime& runtime, std::string_view request,
                                const std::filesystem::path& folder) {
  const Request read = read_bound(runtime, request::Field::parse(request), folder);
  require_room(read, runtime.device());
  return load(runtime, read, prepare_for_any_numbers(runtime, read.computation));
}

std::string detail::quote_non_finite(std::string_view request) {
  return request::with_non_finite_quoted(request).value_or(std::string(request));
}

void store_tuning(const Runtime& runtime, std::string_view request,
                  const std::filesystem::path& folder) {
  const Computation call = read_bound(runtime, request::Field::parse(request), folder).computation;
  if (!call.tuning) reject("the request has no key 'tuning'");
  state_of(runtime).planner.store_tuning(call);
}

}  // namespace kiln
