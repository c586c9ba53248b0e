// The module kiln._native. _native.pyi documents it.

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include <algorithm>

#include "calls.h"
#include "handles.h"
#include "values.h"

namespace kiln::python {
namespace {

using namespace nb::literals;

SharedRuntime runtime_with(const nb::kwargs& settings) {
  Options options;
  nb::object on_log;
  for (const auto [key, value] : settings) {
    auto name = nb::cast<std::string>(key);
    std::ranges::replace(name, '_', '-');
    if (value.is_none()) continue;
    if (name != "on-log") {
      options.set(name, nb::str(value).c_str());
    } else if (PyCallable_Check(value.ptr()) != 0) {
      on_log = nb::borrow(value);
    } else {
      refuse("a function for on_log", value);
    }
  }
  return {std::make_shared<Context>(options, on_log), {"runtime", nb::make_tuple(settings)}};
}

SharedRuntime shared_runtime(int device_type, int device_id) {
  return {Context::usual({static_cast<DLDeviceType>(device_type), device_id}),
          {"shared_runtime", nb::make_tuple(device_type, device_id)}};
}

void raise_in_python(const std::exception_ptr& thrown, void* /*payload*/) {
  const auto raise = [](const char* type, const auto&... arguments) {
    try {
      const Visit visit;
      // Ctrl-C ends a compiler's process too, and that is then no error of its own.
      if (PyErr_CheckSignals() != 0) return;
      const nb::object error = nb::module_::import_("kiln._errors").attr(type)(arguments...);
      PyErr_SetObject(error.type().ptr(), error.ptr());
    } catch (nb::python_error& instead) {
      instead.restore();
    }
  };
  try {
    std::rethrow_exception(thrown);
  } catch (const CompileError& error) {
    raise("CompileError", text_of(error.what()), text_of(error.log()));
  } catch (const Error& error) {
    raise("Error", text_of(error.what()), name_of(error.kind()));
  }
}

nb::class_<SharedRuntime> bind_runtime(nb::module_& module) {
  return picklable_class<SharedRuntime>(module, "Runtime")
      .def(
          "__init__",
          [](SharedRuntime* self, const nb::kwargs& settings) {
            new (self) SharedRuntime(runtime_with(settings));
          },
          Guarded())
      .def_prop_ro("device",
                   [](const SharedRuntime& self) { return self.context->runtime().device().id; })
      .def("stats",
           [](const SharedRuntime& self) {
             const Stats stats = self.context->runtime().stats();
             return nb::handle(reinterpret_cast<PyObject*>(&PyDict_Type))(
                 "compiled"_a = stats.compiled, "cache_hits"_a = stats.cache_hits,
                 "promoted"_a = stats.promoted, "compile_seconds"_a = stats.compile_seconds);
           })
      .def(
          "call",
          [](const SharedRuntime& self, std::string_view op, const nb::args& inputs,
             const nb::kwargs& keywords) { return call(self.context.get(), op, inputs, keywords); },
          Guarded())
      .def(
          "synchronize",
          [](const SharedRuntime& self, nb::handle like) {
            const Arrays arrays(*self.context, Leader(like));
            without_gil([&] { arrays.stream().synchronize(); });
          },
          "like"_a, Guarded())
      .def(
          "check",
          [](const SharedRuntime& self, nb::handle like) {
            Arrays(*self.context, Leader(like)).stream().check();
          },
          "like"_a, Guarded())
      .def(
          "release_memory",
          [](const SharedRuntime& self) {
            without_gil([&] { self.context->runtime().release_memory(); });
          },
          Guarded());
}

void bind_functions(nb::module_& module) {
  module.def(
      "call",
      // kiln.call has collected these already, and passes them on as they are.
      [](std::string_view op, nb::handle inputs, nb::handle keywords) {
        return call(nullptr, op, nb::borrow<nb::args>(inputs), nb::borrow<nb::kwargs>(keywords));
      },
      Guarded());
  module.def(
      "runtime_for",
      [](nb::handle array) {
        const DLDevice device = Leader(array).seen.device;
        return shared_runtime(device.device_type, device.device_id);
      },
      "array"_a, Guarded());
  module.def(
      "hold", [](nb::handle array) { return Export{lasting_view_of(array)}; }, Guarded());
  module.def("shared_runtime", shared_runtime, Guarded());
  module.def("set_installed_command", Context::set_installed_command);
  module.def("forget_parent", [] {
    forget_visits();
    Context::forget_usual();
  });
  module.def("shut_down", [] {
    close_the_door();
    Context::forget_usual();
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
  nb::class_<SharedRuntime> runtime = bind_runtime(module);
  bind_plans(module);
  bind_models(module);
  bind_graphs(module, runtime);
  bind_own_kernels(module, runtime);
  bind_functions(module);
}
