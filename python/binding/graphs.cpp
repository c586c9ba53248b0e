// Graph, Node and Plan.

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "calls.h"
#include "handles.h"
#include "values.h"

namespace kiln::python {
namespace {

using namespace nb::literals;

struct NumberedNode {
  Node node;
  std::size_t number;
};

nb::object plain(const Scalar& number) { return nb::cast(number.value()); }
template <class Value>
nb::object plain(const Value& value) {
  return nb::cast(value);
}

/// A graph that keeps its steps as Python's own values, in the form that _pickling.py replays.
class RecordedGraph {
 public:
  NumberedNode input(const TensorSpec& spec) {
    return add_input(spec,
                     nb::make_tuple(name_of(spec.dtype), spec.shape, spec.strides, spec.align));
  }
  NumberedNode input(const Scalar& number) { return add_input(number, plain(number)); }

  nb::object call(std::string_view op, const nb::args& given, const nb::kwargs& keywords) {
    if (keywords.contains("out") || keywords.contains("like"))
      throw nb::type_error("a graph's call takes only attributes as keywords");
    std::vector<Graph::Argument> inputs;
    nb::list plain_inputs;
    for (const nb::handle input : given) {
      if (is_array(input))
        refuse("a node or a number; Graph.input makes a node for an array", input);
      if (nb::isinstance<NumberedNode>(input)) {
        const auto& [node, number] = nb::cast<const NumberedNode&>(input);
        inputs.emplace_back(node);
        plain_inputs.append(nb::make_tuple(number));
      } else {
        const Scalar number = scalar_of(input, "a node or a number");
        inputs.emplace_back(number);
        plain_inputs.append(plain(number));
      }
    }
    const Attributes attributes = Keywords(keywords).attributes;
    nb::dict plain_attributes;
    for (const auto& [name, attribute] : attributes) {
      plain_attributes[name.c_str()] =
          std::visit([](const auto& value) { return plain(value); }, attribute.value());
    }
    const std::vector<Node> made = graph_.call_many(op, inputs, attributes);
    steps_.append(nb::make_tuple(op, plain_inputs, plain_attributes));
    return one_or_tuple(made, [&](const Node& node) { return nb::cast(numbered(node)); });
  }

  On<Plan> prepare(const SharedRuntime& runtime, const nb::args& outputs) const {
    std::vector<Node> nodes;
    nb::list numbers;
    for (const nb::handle output : outputs) {
      if (!nb::isinstance<NumberedNode>(output)) refuse("nodes", output);
      const auto& [node, number] = nb::cast<const NumberedNode&>(output);
      nodes.push_back(node);
      numbers.append(number);
    }
    const nb::object version = nb::module_::import_("kiln._pickling").attr("VERSION");
    // The graph may go on growing, so the plan has a copy of its steps.
    On<Plan> plan{runtime.context,
                  {},
                  {"plan", nb::make_tuple(runtime, version, nb::tuple(steps_), numbers)}};
    plan.handle = without_gil([&] { return runtime.context->runtime().prepare(graph_, nodes); });
    return plan;
  }

 private:
  NumberedNode numbered(const Node& node) { return {node, nodes_++}; }

  NumberedNode add_input(const OperandSpec& spec, nb::handle described) {
    const Node node = graph_.input(spec);
    steps_.append(nb::make_tuple(nb::none(), described, nb::none()));
    return numbered(node);
  }

  Graph graph_;
  nb::list steps_;
  std::size_t nodes_ = 0;
};

TensorSpec spec_of(nb::handle array) {
  const Leader leader(array);
  const std::shared_ptr<Context> context = Context::usual(leader.seen.device);
  return Arrays(*context, leader).borrow(array, Use::describe).spec();
}

void refuse_pickling(nb::handle /*self*/) {
  throw nb::type_error(
      "a Graph and its nodes cannot be pickled, since a node belongs to that very graph; pickle "
      "the Plan that Runtime.prepare makes of them");
}

}  // namespace

void bind_graphs(nb::module_& module, nb::class_<SharedRuntime>& runtime) {
  nb::class_<NumberedNode>(module, "Node")
      .def_prop_ro("dtype", [](const NumberedNode& self) { return name_of(self.node.dtype()); })
      .def_prop_ro("shape",
                   [](const NumberedNode& self) { return nb::tuple(nb::cast(self.node.shape())); })
      .def("__reduce__", refuse_pickling);

  nb::class_<RecordedGraph>(module, "Graph")
      .def(nb::init<>())
      .def(
          "input",
          [](RecordedGraph& graph, nb::handle like) {
            return is_array(like) ? graph.input(spec_of(like))
                                  : graph.input(scalar_of(like, "an array or a number"));
          },
          "like"_a, Guarded())
      .def("_array_input",
           [](RecordedGraph& graph, std::string_view dtype, const Dims& shape, const Dims& strides,
              std::size_t align) {
             return graph.input(TensorSpec{parse_dtype(dtype), shape, strides, align});
           })
      .def("call", &RecordedGraph::call, Guarded())
      .def("__reduce__", refuse_pickling);

  picklable_class<On<Plan>>(module, "Plan")
      .def(
          "__call__",
          [](const On<Plan>& plan, const nb::args& inputs, const nb::kwargs& keywords) {
            return launch(*plan.context, plan.handle, inputs, keywords);
          },
          Guarded());

  runtime.def(
      "prepare",
      [](const SharedRuntime& self, const RecordedGraph& graph, const nb::args& outputs) {
        return graph.prepare(self, outputs);
      },
      Guarded());
}

}  // namespace kiln::python
