#include "calls.h"

#include <deque>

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

  nb::object results() const {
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

/// For a kernel's argument that is no array. Python's own numbers have no size.
std::string bytes_of(nb::handle value) {
  if (PyObject_CheckBuffer(value.ptr()) == 0)
    refuse("an array, or a value with a size such as numpy.int32(1)", value);
  const nb::bytes bytes(nb::steal(PyMemoryView_FromObject(value.ptr())).attr("tobytes")());
  return {bytes.c_str(), bytes.size()};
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

nb::object launch(Context& context, const Plan& plan, const nb::args& inputs,
                  const nb::kwargs& given) {
  const Keywords keywords(given);
  if (!keywords.attributes.empty())
    throw nb::type_error("a plan takes only the keywords `out` and `like`");
  Operands operands(context, leader_of(inputs, keywords.like, keywords.out), inputs, keywords.out);
  if (!keywords.out) {
    for (const TensorSpec& spec : plan.outputs())
      operands.outputs.push_back(operands.arrays.make(spec));
  }
  {
    const Unlocked unlocked;
    plan.launch(operands.inputs, operands.outputs, operands.arrays.stream());
  }
  return operands.results();
}

void launch(Context& context, const Function& function, Launch how, const nb::args& arguments,
            nb::handle like) {
  Arrays arrays(context, leader_of(arguments, like.is_none() ? nb::handle() : like, {}));
  std::deque<std::string> values;
  std::vector<Function::Argument> packed;
  for (const nb::handle argument : arguments) {
    if (is_array(argument)) {
      void* address = arrays.borrow(argument, Use::address).data();
      values.emplace_back(reinterpret_cast<const char*>(&address), sizeof address);
    } else {
      values.push_back(bytes_of(argument));
    }
    packed.push_back({values.back().data(), values.back().size()});
  }
  how.stream = arrays.stream();
  {
    const Unlocked unlocked;
    function.launch_with(how, packed);
  }
  arrays.finish();
}

}  // namespace kiln::python
