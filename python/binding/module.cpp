// The module kiln._native. _native.pyi documents it.

#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "calls.h"
#include "values.h"

namespace kiln::python {
namespace {

using namespace nb::literals;

/// A handle, with the context whose device its arrays must be on.
template <class Handle>
struct On {
  std::shared_ptr<Context> context;
  Handle handle;
};

Options options_of(const nb::kwargs& keywords) {
  Options options;
  for (const auto [key, value] : keywords) {
    auto name = nb::cast<std::string>(key);
    std::ranges::replace(name, '_', '-');
    if (value.is_none()) continue;
    if (name != "on-log") {
      options.set(name, nb::str(value).c_str());
      continue;
    }
    options.log = [tell = nb::cast<std::function<void(std::string_view, std::string_view)>>(value)](
                      LogLevel level, std::string_view message) {
      constexpr std::array names = {"debug", "info", "warning", "error"};
      try {
        tell(names.at(static_cast<std::size_t>(level)), message);
      } catch (nb::python_error& error) {
        const nb::gil_scoped_acquire locked;
        error.discard_as_unraisable("kiln's on_log");
      }
    };
  }
  return options;
}

Dim3 size_of(nb::handle given) {
  Dims sizes(1);
  if (!(nb::try_cast(given, sizes[0]) || nb::try_cast(given, sizes)) || sizes.empty() ||
      sizes.size() > 3)
    refuse("1 to 3 integers", given);
  sizes.resize(3, 1);
  return {sizes[0], sizes[1], sizes[2]};
}

void raise_in_python(const std::exception_ptr& thrown, void* /*payload*/) {
  const auto raise = [](const char* type, const auto&... arguments) {
    const nb::object error = nb::module_::import_("kiln._errors").attr(type)(arguments...);
    PyErr_SetObject(error.type().ptr(), error.ptr());
  };
  const auto text = [](std::string_view bytes) {
    return nb::steal(PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "replace"));
  };
  try {
    std::rethrow_exception(thrown);
  } catch (const CompileError& error) {
    raise("CompileError", text(error.what()), text(error.log()));
  } catch (const Error& error) {
    raise("Error", text(error.what()), name_of(error.kind()));
  }
}

void bind_graphs(nb::module_& module) {
  nb::class_<Node>(module, "Node")
      .def_prop_ro("dtype", [](const Node& node) { return name_of(node.dtype()); })
      .def_prop_ro("shape", [](const Node& node) { return nb::tuple(nb::cast(node.shape())); });

  nb::class_<Graph>(module, "Graph")
      .def(nb::init<>())
      .def(
          "input",
          [](const Graph& graph, nb::handle like) {
            if (!is_array(like)) return graph.input(scalar_of(like, "an array or a number"));
            const Leader leader(like);
            return graph.input(
                Arrays(*Context::usual(leader.seen.device), leader).borrow(like).spec());
          },
          "like"_a)
      .def("call", [](const Graph& graph, std::string_view op, const nb::args& given,
                      const nb::kwargs& keywords) {
        if (keywords.contains("out") || keywords.contains("like"))
          throw nb::type_error("a graph's call takes only attributes as keywords");
        std::vector<Graph::Argument> inputs;
        for (const nb::handle input : given) {
          if (is_array(input))
            refuse("a node or a number; Graph.input makes a node for an array", input);
          nb::isinstance<Node>(input) ? inputs.emplace_back(nb::cast<Node>(input))
                                      : inputs.emplace_back(scalar_of(input, "a node or a number"));
        }
        return one_or_tuple(graph.call_many(op, inputs, Keywords(keywords).attributes),
                            [](const Node& node) { return nb::cast(node); });
      });

  nb::class_<On<Plan>>(module, "Plan")
      .def("__call__",
           [](const On<Plan>& plan, const nb::args& inputs, const nb::kwargs& keywords) {
             return launch(*plan.context, plan.handle, inputs, keywords);
           });
}

void bind_own_kernels(nb::module_& module) {
  nb::class_<On<Function>>(module, "Function")
      .def(
          "launch",
          [](const On<Function>& function, nb::handle grid, nb::handle block,
             const nb::args& arguments, std::size_t shared_bytes, nb::handle like) {
            launch(*function.context, function.handle,
                   {size_of(grid), size_of(block), shared_bytes}, arguments, like);
          },
          "grid"_a, "block"_a, "arguments"_a, "shared_bytes"_a = 0, "like"_a = nb::none());

  nb::class_<On<Module>>(module, "Module")
      .def(
          "function",
          [](const On<Module>& own, std::string_view kernel) {
            return On<Function>{own.context, own.handle.function(kernel)};
          },
          "kernel"_a);
}

/// Python's Runtime shares its context with the plans and modules that it makes.
struct SharedRuntime {
  std::shared_ptr<Context> context;
};

void bind_runtime(nb::module_& module) {
  nb::class_<SharedRuntime>(module, "Runtime")
      .def("__init__",
           [](SharedRuntime* self, const nb::kwargs& keywords) {
             new (self) SharedRuntime{Context::open(options_of(keywords))};
           })
      .def_prop_ro("device",
                   [](const SharedRuntime& self) { return self.context->runtime.device().id; })
      .def("stats",
           [](const SharedRuntime& self) {
             const Stats stats = self.context->runtime.stats();
             return nb::handle(reinterpret_cast<PyObject*>(&PyDict_Type))(
                 "compiled"_a = stats.compiled, "cache_hits"_a = stats.cache_hits,
                 "promoted"_a = stats.promoted, "compile_seconds"_a = stats.compile_seconds);
           })
      .def(
          "call",
          [](const SharedRuntime& self, std::string_view op, const nb::args& inputs,
             const nb::kwargs& keywords) { return call(self.context.get(), op, inputs, keywords); })
      .def("prepare",
           [](const SharedRuntime& self, const Graph& graph, const nb::args& outputs) {
             std::vector<Node> nodes;
             if (!nb::try_cast(outputs, nodes)) refuse("nodes", outputs);
             const nb::gil_scoped_release unlocked;
             return On<Plan>{self.context, self.context->runtime.prepare(graph, nodes)};
           })
      .def(
          "compile",
          [](const SharedRuntime& self, const std::string& source,
             const std::vector<std::string>& kernels,
             const std::map<std::string, std::string>& headers,
             const std::vector<std::string>& options) {
            const nb::gil_scoped_release unlocked;
            return On<Module>{self.context,
                              self.context->runtime.compile({source, kernels, headers, options})};
          },
          "source"_a, "kernels"_a, nb::kw_only(), "headers"_a = nb::dict(),
          "options"_a = nb::tuple())
      .def(
          "synchronize",
          [](const SharedRuntime& self, nb::handle like) {
            const Arrays arrays(*self.context, Leader(like));
            const nb::gil_scoped_release unlocked;
            arrays.stream().synchronize();
          },
          "like"_a);

  module.def(
      "runtime_for",
      [](nb::handle array) { return SharedRuntime{Context::usual(Leader(array).seen.device)}; },
      "array"_a);
  module.def("forget_runtimes", Context::forget_usual);
  module.def("call", [](std::string_view op, const nb::args& inputs, const nb::kwargs& keywords) {
    return call(nullptr, op, inputs, keywords);
  });
}

}  // namespace
}  // namespace kiln::python

NB_MODULE(_native, module) {  // NOLINT(performance-unnecessary-value-param)
  using namespace kiln::python;
  // A handle may be a global of the user's.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(raise_in_python);
  module.attr("version") = kiln::version();
  nb::class_<Export>(module, "Export")
      .def("__dlpack__", [](const Export& self,
                            const nb::kwargs& /*ready on any stream*/) { return self.capsule(); })
      .def("__dlpack_device__", &Export::device);
  bind_graphs(module);
  bind_own_kernels(module);
  bind_runtime(module);
}
