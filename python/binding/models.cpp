// Model.

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>

#include "arrays.h"
#include "handles.h"
#include "values.h"

namespace kiln::python {
namespace {

using namespace nb::literals;

struct LoadedModel {
  std::shared_ptr<Context> context;
  Model handle;
  ByName<TensorSpec> outputs = handle.outputs();
};

/// The array whose library and stream a run uses.
nb::handle leading_array(const nb::kwargs& inputs) {
  for (const auto [name, input] : inputs) {
    if (is_array(input)) return input;
  }
  throw nb::type_error(
      "a model takes its inputs by name; if none is an array, it needs one as `like`");
}

nb::dict run(const LoadedModel& model, const nb::kwargs& given) {
  Arrays arrays(*model.context, Leader(leading_array(given)));
  ByName<Operand> inputs;
  nb::dict results;
  for (const auto [key, input] : given) {
    const auto name = nb::cast<std::string>(key);
    const bool is_written = model.outputs.contains(name);
    inputs.emplace(name, is_written ? arrays.borrow(input, Use::write) : arrays.operand(input));
    if (is_written) results[key] = input;
  }
  if (inputs.contains("like") && !model.handle.inputs().contains("like")) inputs.erase("like");

  // In the order of their making, which is the model's own.
  std::vector<std::string> made;
  ByName<Tensor> outputs;
  {
    const Unlocked unlocked;
    outputs = model.handle.run(inputs, arrays.stream(),
                               [&](std::string_view name, const TensorSpec& spec) {
                                 const Relocked relocked(unlocked);
                                 made.emplace_back(name);
                                 return arrays.make(spec);
                               });
  }
  arrays.finish();
  for (const std::string& name : made) results[name.c_str()] = arrays.array_of(outputs[name]);
  return results;
}

}  // namespace

void bind_models(nb::module_& module) {
  nb::class_<LoadedModel>(module, "Model")
      .def(
          "__init__",
          [](LoadedModel* self, const SharedRuntime& runtime, const std::filesystem::path& folder) {
            Model model = without_gil([&] { return Model(runtime.context->runtime(), folder); });
            new (self) LoadedModel{runtime.context, std::move(model)};
          },
          "runtime"_a, "folder"_a, Guarded())
      .def("__call__", run, Guarded())
      .def(
          "at",
          [](const LoadedModel& self, const nb::kwargs& given) {
            const Lengths lengths = lengths_from(given);
            return LoadedModel{self.context, without_gil([&] { return self.handle.at(lengths); })};
          },
          Guarded())
      .def_prop_ro("state",
                   [](const LoadedModel& self) {
                     nb::dict state;
                     for (const auto& [name, tensor] : self.handle.state())
                       state[name.c_str()] = Export{tensor};
                     return state;
                   })
      .def(
          "reset",
          [](const LoadedModel& self, nb::handle like) {
            const Stream stream =
                like.is_none() ? Stream() : Arrays(*self.context, Leader(like)).stream();
            without_gil([&] { self.handle.reset(stream); });
          },
          nb::kw_only(), "like"_a = nb::none(), Guarded());
}

}  // namespace kiln::python
