#include "calls.h"

#include "launch_checks.h"
#include "values.h"

namespace kiln::python {
namespace {

bool is_several(nb::handle out) { return PyTuple_Check(out.ptr()) || PyList_Check(out.ptr()); }

/// `like`, else the first array among the inputs, else the first output.
Leader leader_of(const nb::args& inputs, nb::handle like, nb::handle out) {
  if (like) return Leader(like);
  for (const nb::handle input : inputs) {
    if (is_array(input)) return Leader(input);
  }
  if (!out || (is_several(out) && nb::len(out) == 0))
    throw nb::type_error(
        "a call with no array among its inputs needs `like` or `out`, to tell its device");
  return Leader(is_several(out) ? PySequence_Fast_GET_ITEM(out.ptr(), 0) : out.ptr());
}

/// A call's operands. Its outputs are the caller's `out`, or are made as they are needed.
struct Operands {
  Operands(Context& context, const Leader& leader, const nb::args& given, nb::handle out)
      : arrays(context, leader), out(out) {
    inputs.reserve(given.size());
    for (const nb::handle input : given) inputs.push_back(arrays.operand(input));
    if (out && !is_several(out)) outputs.push_back(arrays.borrow(out, Use::write));
    if (!out || !is_several(out)) return;
    for (const nb::handle output : out) outputs.push_back(arrays.borrow(output, Use::write));
  }

  nb::object results() {
    arrays.finish();
    return out ? nb::borrow(out) : one_or_tuple(outputs, [&](const Tensor& tensor) {
      return arrays.array_of(tensor);
    });
  }

  Arrays arrays;
  nb::handle out;
  std::vector<Operand> inputs;
  std::vector<Tensor> outputs;
};

/// One that is None counts as absent.
struct PlanKeywords {
  explicit PlanKeywords(const nb::kwargs& given) {
    for (const auto [key, value] : given) {
      const std::string_view name = nb::borrow<nb::str>(key).c_str();
      if (value.is_none()) continue;
      if (name != "out" && name != "like" && name != "workspace")
        throw nb::type_error("a plan takes only the keywords `out`, `like` and `workspace`");
      (name == "out" ? out : name == "like" ? like : workspace) = value;
    }
  }

  nb::handle out;
  nb::handle like;
  nb::handle workspace;
};

Plan plan_for(const Plan& range, List<Operand> inputs) {
  // The first use of a value plans, and may log.
  const Unlocked unlocked;
  try {
    return range.at(range.lengths_of(inputs));
  } catch (const Error& error) {
    advise_on_lengths(error);
    throw;
  }
}

Tensor workspace_of(Arrays& arrays, nb::handle array) {
  if (!is_array(array)) refuse("an array for `workspace`", array);
  try {
    return arrays.borrow(array, Use::workspace);
  } catch (const Error& error) {
    throw Error(error.kind(), std::string("the workspace: ") + error.what());
  }
}

}  // namespace

nb::object call(Context* context, std::string_view op, const nb::args& inputs,
                const nb::kwargs& given) {
  const Keywords keywords(given);
  const Leader leader = leader_of(inputs, keywords.like, keywords.out);
  const std::shared_ptr<Context> usual =
      context == nullptr ? Context::usual(leader.seen.device) : nullptr;
  if (usual) context = usual.get();
  Operands operands(*context, leader, inputs, keywords.out);
  {
    // It may have to compile.
    const Unlocked unlocked;
    const auto make = [&](const TensorSpec& spec) {
      const Relocked relocked(unlocked);
      return operands.arrays.make(spec);
    };
    const Stream& stream = operands.arrays.stream();
    if (keywords.out) {
      context->runtime().call_into(op, operands.inputs, operands.outputs, keywords.attributes,
                                   stream);
    } else {
      operands.outputs =
          context->runtime().call_many(op, operands.inputs, keywords.attributes, stream, make);
    }
  }
  return operands.results();
}

nb::object launch(const PreparedPlan& prepared, const nb::args& inputs, const nb::kwargs& given) {
  const PlanKeywords keywords(given);
  const Leader leader = leader_of(inputs, keywords.like, keywords.out);
  Operands operands(*prepared.context, leader, inputs, keywords.out);
  const Plan bound = prepared.has_lengths ? plan_for(prepared.handle, operands.inputs) : Plan();
  const Plan& plan = prepared.has_lengths ? bound : prepared.handle;
  void* workspace = nullptr;
  if (keywords.workspace) {
    const Tensor tensor = workspace_of(operands.arrays, keywords.workspace);
    check_workspace(tensor, plan.workspace_bytes(), operands.inputs, operands.outputs);
    if (tensor.size() > 0) workspace = tensor.data();
  }
  if (!keywords.out) {
    if (prepared.has_layouts) require_row_major(plan.outputs());
    for (const TensorSpec& spec : plan.outputs())
      operands.outputs.push_back(operands.arrays.make(spec));
  }
  try {
    const Unlocked unlocked;
    plan.launch(operands.inputs, operands.outputs, operands.arrays.stream(), workspace);
  } catch (const Error& error) {
    advise_on_layouts(error, plan.outputs(), operands.outputs);
    throw;
  }
  return operands.results();
}

}  // namespace kiln::python
