// Graph, with its nodes and lengths.

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "calls.h"
#include "handles.h"
#include "layouts.h"
#include "values.h"

namespace kiln::python {
namespace {

using namespace nb::literals;

struct NumberedNode {
  Node node;
  std::size_t number;
};

/// A graph that keeps its steps as Python's own values, in the form that _pickling.py replays.
class RecordedGraph {
 public:
  GraphLength length(const std::string& name, std::int64_t least, std::int64_t most) {
    lengths_.push_back({identity_, name, graph_.length(name, least, most)});
    steps_.append(nb::make_tuple(nb::none(), name, nb::make_tuple(least, most)));
    return lengths_.back();
  }

  GraphLength expression(const std::string& text) {
    lengths_.push_back({identity_, text, graph_.length(text)});
    steps_.append(nb::make_tuple(nb::none(), text, nb::tuple()));
    has_expressions_ = true;
    return lengths_.back();
  }

  NumberedNode input(nb::handle like, nb::handle dtype, nb::handle shape, nb::handle strides,
                     nb::handle align) {
    if (like.is_none() && !dtype.is_none() && !shape.is_none()) {
      return add_input(spec_from(parse_dtype(dtype_name(dtype)), dims_of(shape, identity_), strides,
                                 align, identity_));
    }
    if (like.is_none() || !dtype.is_none() || !shape.is_none() || !strides.is_none() ||
        !align.is_none())
      throw nb::type_error("an input takes either an example alone, or `dtype` and `shape`");
    return is_array(like) ? add_input(spec_of(like))
                          : add_input(scalar_of(like, "an array or a number"));
  }

  NumberedNode constant(nb::handle array) {
    if (!is_array(array)) refuse("an array", array);
    const Node node =
        graph_.constant(nb::isinstance<Export>(array) ? nb::cast<const Export&>(array).tensor
                                                      : lasting_view_of(array));
    has_constants_ = true;
    return numbered(node);
  }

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
        plain_inputs.append(number.value());
      }
    }
    const Attributes attributes = Keywords(keywords, identity_).attributes;
    nb::dict plain_attributes;
    for (const auto& [name, attribute] : attributes) {
      plain_attributes[name.c_str()] =
          std::visit([&](const auto& value) { return plain(value); }, attribute.value());
    }
    const std::vector<Node> made = graph_.call_many(op, inputs, attributes);
    steps_.append(nb::make_tuple(op, plain_inputs, plain_attributes));
    return one_or_tuple(made, [&](const Node& node) { return nb::cast(numbered(node)); });
  }

  PreparedPlan prepare(const SharedRuntime& runtime, const nb::args& outputs,
                       nb::handle layouts) const {
    std::vector<Node> nodes;
    nb::list plain_outputs;
    for (const nb::handle output : outputs) {
      if (!nb::isinstance<NumberedNode>(output)) refuse("nodes", output);
      const auto& [node, number] = nb::cast<const NumberedNode&>(output);
      nodes.push_back(node);
      plain_outputs.append(number);
    }
    const std::vector<TensorSpec> specs = layouts_of(layouts, nodes);
    for (std::size_t i = 0; i < specs.size(); ++i) {
      plain_outputs[i] = nb::make_tuple(plain_outputs[i], name_of(specs[i].dtype),
                                        plain(specs[i].strides), specs[i].align);
    }
    // The earliest format that can hold it, so that the most versions of Kiln can open it.
    const int version = has_expressions_ ? 3 : lengths_.empty() && specs.empty() ? 1 : 2;
    // The graph may go on growing, so the plan has a copy of its steps.
    PreparedPlan plan{
        {runtime.context,
         {},
         {"plan", nb::make_tuple(runtime, version, nb::tuple(steps_), plain_outputs)}},
        !lengths_.empty(),
        !specs.empty()};
    if (has_constants_) plan.recipe = {};
    plan.handle =
        without_gil([&] { return runtime.context->runtime().prepare(graph_, nodes, specs); });
    return plan;
  }

 private:
  NumberedNode numbered(const Node& node) { return {node, nodes_++}; }

  template <class Spec>
  NumberedNode add_input(const Spec& spec) {
    const Node node = graph_.input(spec);
    steps_.append(nb::make_tuple(nb::none(), plain(spec), nb::none()));
    return numbered(node);
  }

  std::vector<TensorSpec> layouts_of(nb::handle given, const std::vector<Node>& outputs) const {
    if (given.is_none()) return {};
    if (!PyTuple_Check(given.ptr()) && !PyList_Check(given.ptr()))
      refuse("a list with a layout for each output", given);
    const nb::tuple items(given);
    if (items.size() != outputs.size())
      throw Error(ErrorKind::invalid_argument,
                  "there are " + std::to_string(items.size()) + " layout(s) for " +
                      std::to_string(outputs.size()) + " output(s); None stands for row-major");
    std::vector<TensorSpec> specs;
    specs.reserve(outputs.size());
    for (const Node& output : outputs)
      specs.push_back(layout_of(items[specs.size()], output, identity_));
    return specs;
  }

  /// A length is kept by name, since its marker is the library's own business.
  nb::object plain(std::int64_t integer) const {
    const auto length = std::ranges::find(lengths_, integer, &GraphLength::marker);
    return length != lengths_.end() ? nb::make_tuple(length->name) : nb::cast(integer);
  }
  nb::object plain(const Scalar& number) const {
    const auto* integer = std::get_if<std::int64_t>(&number.value());
    return integer != nullptr ? plain(*integer) : nb::cast(number.value());
  }
  nb::object plain(const Dims& integers) const {
    nb::list list;
    for (const std::int64_t integer : integers) list.append(plain(integer));
    return list;
  }
  nb::object plain(const TensorSpec& spec) const {
    return nb::make_tuple(name_of(spec.dtype), plain(spec.shape), plain(spec.strides), spec.align);
  }
  static nb::object plain(const std::string& word) { return nb::cast(word); }

  Graph graph_;
  GraphIdentity identity_ = std::make_shared<char>();
  std::vector<GraphLength> lengths_;
  bool has_expressions_ = false;
  nb::list steps_;
  std::size_t nodes_ = 0;
  bool has_constants_ = false;
};

void refuse_pickling(nb::handle /*self*/) {
  throw nb::type_error(
      "a Graph, its nodes and its lengths cannot be pickled, since they belong to that very graph; "
      "pickle the Plan that Runtime.prepare makes of them");
}

void refuse_arithmetic(const GraphLength& length, const nb::args& /*others*/) {
  throw nb::type_error(("there is no arithmetic on the length '" + length.name +
                        "', which has no value until a call; give Graph.length an expression, "
                        "as in '2 * " +
                        length.name + "'")
                           .c_str());
}

void bind_length(nb::module_& module) {
  nb::class_<GraphLength> length(module, "Length");
  length.def_ro("name", &GraphLength::name)
      .def("__repr__", [](const GraphLength& self) { return "<kiln.Length " + self.name + ">"; })
      .def("__reduce__", refuse_pickling);
  for (const char* method : {"__add__", "__radd__", "__sub__", "__rsub__", "__mul__", "__rmul__",
                             "__truediv__", "__rtruediv__", "__floordiv__", "__rfloordiv__",
                             "__mod__", "__rmod__", "__pow__", "__rpow__", "__neg__"})
    length.def(method, refuse_arithmetic);
}

}  // namespace

void bind_graphs(nb::module_& module, nb::class_<SharedRuntime>& runtime) {
  bind_length(module);
  nb::class_<NumberedNode>(module, "Node")
      .def_prop_ro("dtype", [](const NumberedNode& self) { return name_of(self.node.dtype()); })
      .def_prop_ro("shape",
                   [](const NumberedNode& self) { return nb::tuple(nb::cast(self.node.shape())); })
      .def("__reduce__", refuse_pickling);

  nb::class_<RecordedGraph>(module, "Graph")
      .def(nb::init<>())
      .def("length", &RecordedGraph::length, "name"_a, "least"_a, "most"_a)
      .def("length", &RecordedGraph::expression, "expression"_a)
      .def("input", &RecordedGraph::input, "like"_a = nb::none(), nb::kw_only(),
           "dtype"_a = nb::none(), "shape"_a = nb::none(), "strides"_a = nb::none(),
           "align"_a = nb::none(), Guarded())
      .def("constant", &RecordedGraph::constant, "array"_a, Guarded())
      .def("call", &RecordedGraph::call, Guarded())
      .def("__reduce__", refuse_pickling);

  runtime.def(
      "prepare",
      [](const SharedRuntime& self, const RecordedGraph& graph, const nb::args& outputs,
         nb::handle layouts) { return graph.prepare(self, outputs, layouts); },
      "graph"_a, "outputs"_a, "layouts"_a = nb::none(), Guarded());
}

}  // namespace kiln::python
