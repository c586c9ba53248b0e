#include "runtime/api/runtime.h"

#include "runtime/core/handles.h"
#include "runtime/core/layout.h"
#include "runtime/core/options.h"
#include "runtime/engine/bundled_operators.h"
#include "runtime/engine/call_key.h"
#include "runtime/engine/data_lengths.h"
#include "runtime/engine/plan_range.h"
#include "runtime/engine/tensor.h"
#include "runtime/ops/registry.h"
#include "runtime/user/source_check.h"
#include "runtime/user/source_files.h"

namespace kiln {
namespace {

using detail::RuntimeState;
using detail::StreamState;

Computation describe_call(std::string_view op, List<Operand> inputs, const Attributes& attributes,
                          List<Tensor> outputs) {
  std::vector<OperandSpec> input_specs;
  for (const Operand& input : inputs) {
    const auto* tensor = std::get_if<Tensor>(&input);
    input_specs.push_back(tensor != nullptr ? OperandSpec(tensor->spec())
                                            : std::get<Scalar>(input));
  }
  std::vector<TensorSpec> output_specs;
  for (const Tensor& output : outputs) output_specs.push_back(output.spec());
  return Computation::of_one(op, std::move(input_specs), attributes, std::move(output_specs));
}

SharedPlan plan_for(RuntimeState& runtime, std::string_view op, List<Operand> inputs,
                    const Attributes& attributes, List<Tensor> outputs, const Stream& stream) {
  const ops::SharedOperator users_row = ops::registry().find_users(op);
  const CallKey key(op, users_row, inputs, attributes, outputs);
  SharedPlan plan = runtime.planner.for_call(key.bytes(), [&] {
    Computation call = describe_call(op, inputs, attributes, outputs);
    call.steps[0].users_row = users_row;  // The key's, whatever another thread has defined since.
    return call;
  });
  // A graph replays these very kernels, long after the planner may have dropped them.
  if (stream && runtime.driver->is_capturing(native_stream(stream, *runtime.driver)))
    runtime.planner.pin(plan);
  return plan;
}

}  // namespace

detail::RuntimeState::RuntimeState(const Options& given)
    : options(resolve(given)),
      log(options),
      driver(open_driver(*options.device, log)),
      default_stream(std::make_shared<StreamState>(driver, nullptr, false)),
      store(options, log, BinaryStore::For::this_machine),
      planner(options, log, driver, store) {
  driver->memory().configure(options);
  define_bundled_operators(store, log);
}

const std::shared_ptr<StreamState>& detail::RuntimeState::stream_for(const Stream& stream) const {
  native_stream(stream, *driver);
  return stream ? shared_state(stream) : default_stream;
}

Plan prepare_plan(const Runtime& runtime, Computation computation) {
  Planner& planner = state_of(runtime).planner;
  if (computation.lengths.empty()) return make_handle<Plan>(planner.prepare(computation));
  return make_handle<Plan>(
      PlanRange::prepare({shared_state(runtime), &planner}, std::move(computation)));
}

Runtime::Runtime(const Options& options) {
  // In a forked child it is leaked: its locks and its thread are the parent's.
  detail::HandleAccess::of(*this).reset(new RuntimeState(options), [](RuntimeState* state) {
    if (!state->planner.inherited()) delete state;
  });
}

const DeviceInfo& Runtime::device() const { return state_of(*this).driver->info(); }

Stats Runtime::stats() const { return state_of(*this).planner.stats(); }

Tensor Runtime::call(std::string_view op, List<Operand> inputs, const Attributes& attributes,
                     const Stream& stream) const {
  RuntimeState& runtime = state_of(*this);
  const SharedPlan plan = plan_for(runtime, op, inputs, attributes, {}, stream);
  if (const std::size_t count = plan->outputs.size() - plan->counted.size(); count != 1)
    reject("{} has {} outputs here; use call_many", op, count);
  if (!plan->counted.empty()) return call_many(op, inputs, attributes, stream)[0];
  const std::shared_ptr<StreamState>& queue = runtime.stream_for(stream);
  Tensor output = allocate_tensor(queue, plan->outputs[0]);
  plan->launch(inputs, {&output, 1}, queue->native, nullptr);
  return output;
}

std::vector<Tensor> Runtime::call_many(
    std::string_view op, List<Operand> inputs, const Attributes& attributes, const Stream& stream,
    const std::function<Tensor(const TensorSpec&)>& make_output) const {
  RuntimeState& runtime = state_of(*this);
  const SharedPlan plan = plan_for(runtime, op, inputs, attributes, {}, stream);
  const std::shared_ptr<StreamState>& queue = runtime.stream_for(stream);
  std::vector<Tensor> outputs;
  for (const TensorSpec& spec : plan->outputs)
    outputs.push_back(make_output ? make_output(spec) : allocate_tensor(queue, spec));
  if (make_output) plan->check_outputs(outputs);
  plan->launch(inputs, outputs, queue->native, nullptr);
  if (plan->counted.empty()) return outputs;
  Computation call = describe_call(op, inputs, attributes, {});
  return cut_to_counts(plan->counted, outputs, call, stream)
             ? outputs
             : call_many(op, inputs, call.steps[0].attributes, stream, make_output);
}

void Runtime::call_into(std::string_view op, List<Operand> inputs, List<Tensor> outputs,
                        const Attributes& attributes, const Stream& stream) const {
  if (outputs.empty()) reject("call_into was given no outputs");
  RuntimeState& runtime = state_of(*this);
  const SharedPlan plan = plan_for(runtime, op, inputs, attributes, outputs, stream);
  require_fixed_lengths(plan->counted);
  plan->launch(inputs, outputs, native_stream(stream, *runtime.driver), nullptr);
}

Plan Runtime::prepare(std::string_view op, List<OperandSpec> inputs, const Attributes& attributes,
                      List<TensorSpec> outputs) const {
  return make_handle<Plan>(state_of(*this).planner.prepare(Computation::of_one(
      op, {inputs.begin(), inputs.end()}, attributes, {outputs.begin(), outputs.end()})));
}

std::future<Plan> Runtime::prepare_async(std::string_view op, List<OperandSpec> inputs,
                                         const Attributes& attributes,
                                         List<TensorSpec> outputs) const {
  return std::async(std::launch::async, [runtime = shared_state(*this),
                                         computation = Computation::of_one(
                                             op, {inputs.begin(), inputs.end()}, attributes,
                                             {outputs.begin(), outputs.end()})] {
    return make_handle<Plan>(runtime->planner.prepare(computation));
  });
}

Module Runtime::compile(const Source& source) const {
  const Source read = with_files_read(source);
  check_source(read);
  return make_handle<Module>(state_of(*this).planner.compile(read));
}

Tensor Runtime::empty(const TensorSpec& spec, const Stream& stream) const {
  return allocate_tensor(state_of(*this).stream_for(stream), normalise(spec));
}

void Runtime::release_memory() const { state_of(*this).driver->memory().release_unused(); }

Tensor Runtime::wrap(void* data, const TensorSpec& spec, std::shared_ptr<void> owner) const {
  return wrap_tensor(state_of(*this).default_stream, data, normalise(spec), std::move(owner));
}

Stream Runtime::default_stream() const {
  return make_handle<Stream>(state_of(*this).default_stream);
}

Stream Runtime::create_stream() const {
  const std::shared_ptr<Driver>& driver = state_of(*this).driver;
  return make_handle<Stream>(std::make_shared<StreamState>(driver, driver->create_stream(), true));
}

Stream Runtime::wrap_stream(void* native) const {
  if (native == nullptr) return default_stream();
  return make_handle<Stream>(std::make_shared<StreamState>(
      state_of(*this).driver, static_cast<NativeStream>(native), false));
}

}  // namespace kiln
