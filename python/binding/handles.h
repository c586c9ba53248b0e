// Python's objects that belong to a Runtime, and how they are pickled.
#pragma once

#include <memory>

#include "context.h"

namespace kiln::python {

/// The arguments for a function of _pickling.py that makes an object again.
struct Recipe {
  /// Null for a plan with constants, whose originals may be gone.
  const char* function = nullptr;
  nb::tuple arguments;

  /// As __reduce__ gives it.
  nb::tuple reduce() const {
    if (function == nullptr)
      throw nb::type_error("a plan with constants cannot be pickled; keep it as a model's folder");
    return nb::make_tuple(nb::module_::import_("kiln._pickling").attr(function), arguments);
  }
};

/// Python's Runtime shares its context with the plans and modules that it makes.
struct SharedRuntime {
  std::shared_ptr<Context> context;
  Recipe recipe;
};

/// A handle, with the context whose device its arrays must be on.
template <class Handle>
struct On {
  std::shared_ptr<Context> context;
  Handle handle;
  Recipe recipe;
};

struct PreparedPlan : On<Plan> {
  /// Whether a call must first find the plan for its lengths.
  bool has_lengths = false;
  /// Whether an output may be other than row-major.
  bool has_layouts = false;
};

/// A class whose objects are pickled as their recipe.
template <class Object>
nb::class_<Object> picklable_class(nb::module_& module, const char* name) {
  return nb::class_<Object>(module, name)
      .def(
          "__reduce__", [](const Object& self) { return self.recipe.reduce(); }, Guarded());
}

void bind_plans(nb::module_& module);
void bind_models(nb::module_& module);
void bind_own_kernels(nb::module_& module, nb::class_<SharedRuntime>& runtime);
void bind_graphs(nb::module_& module, nb::class_<SharedRuntime>& runtime);

}  // namespace kiln::python
