// Plan.

#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>

#include "calls.h"
#include "handles.h"
#include "values.h"

namespace kiln::python {
namespace {

PreparedPlan plan_at(const PreparedPlan& plan, const nb::kwargs& given) {
  const Lengths lengths = lengths_from(given);
  return {{plan.context,
           without_gil([&] { return plan.handle.at(lengths); }),
           {"plan_at", nb::make_tuple(nb::find(plan), lengths)}},
          false,
          plan.has_layouts};
}

}  // namespace

void bind_plans(nb::module_& module) {
  picklable_class<PreparedPlan>(module, "Plan")
      .def(
          "__call__",
          [](const PreparedPlan& plan, const nb::args& inputs, const nb::kwargs& keywords) {
            return launch(plan, inputs, keywords);
          },
          Guarded())
      .def("at", plan_at, Guarded())
      .def_prop_ro("workspace_bytes",
                   [](const PreparedPlan& plan) { return plan.handle.workspace_bytes(); });
}

}  // namespace kiln::python
