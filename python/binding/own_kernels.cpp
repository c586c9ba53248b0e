// Runtime.compile, with its Module, Function and Variable; and define().

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "handles.h"
#include "kernel_launch.h"
#include "values.h"

namespace kiln::python {
namespace {

using namespace nb::literals;

using Names = std::vector<std::string>;
using Headers = std::map<std::string, std::string>;
using Paths = std::vector<std::filesystem::path>;

struct CompiledModule : On<Module> {
  Source source;
};

Dim3 size_of(nb::handle given) {
  constexpr const char* wanted = "1 to 3 integers";
  std::array<std::int64_t, 3> sizes = {1, 1, 1};
  if (!PyTuple_Check(given.ptr()) && nb::try_cast(given, sizes[0])) return sizes[0];
  if (PySequence_Check(given.ptr()) == 0) refuse(wanted, given);
  const nb::tuple items(given);
  if (items.empty() || items.size() > sizes.size()) refuse(wanted, given);
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (!nb::try_cast(items[i], sizes[i])) refuse(wanted, given);
  }
  return {sizes[0], sizes[1], sizes[2]};
}

/// Its paths are absolute, so that a pickle means the same files in any working directory.
Source source_of(nb::handle text_or_path, Names kernels, Headers headers, Names options,
                 const Paths& include_dirs) {
  Source source{
      .kernels = std::move(kernels), .headers = std::move(headers), .options = std::move(options)};
  const auto rooted = [](const auto& path) { return absolute(path.empty() ? "." : path); };
  if (nb::hasattr(text_or_path, "__fspath__")) {
    source.file = rooted(nb::cast<std::filesystem::path>(text_or_path));
  } else if (!nb::try_cast(text_or_path, source.source)) {
    refuse("the source's text, or a pathlib.Path", text_or_path);
  }
  for (const std::filesystem::path& folder : include_dirs)
    source.include_dirs.push_back(rooted(folder));
  return source;
}

CompiledModule compile(const SharedRuntime& runtime, const Source& source) {
  const nb::object text_or_path =
      source.file.empty() ? nb::cast(source.source) : nb::cast(source.file);
  return {{runtime.context,
           without_gil([&] { return runtime.context->runtime().compile(source); }),
           {"module", nb::make_tuple(runtime, text_or_path, source.kernels, source.headers,
                                     source.options, source.include_dirs)}},
          source};
}

nb::object assembly_of(const Source& source, std::string_view target) {
  return text_of(without_gil([&] { return assembly(source, target); }));
}

Stream stream_like(Context& context, nb::handle like) {
  return like.is_none() ? Stream() : Arrays(context, Leader(like)).stream();
}

void bind_function(nb::module_& module) {
  const nb::handle dict(reinterpret_cast<PyObject*>(&PyDict_Type));
  picklable_class<On<Function>>(module, "Function")
      .def(
          "launch",
          [](const On<Function>& self, nb::handle grid, nb::handle block, const nb::args& arguments,
             std::size_t shared_bytes, nb::handle like, bool cooperative, nb::handle cluster) {
            launch(*self.context, self.handle,
                   {.grid = size_of(grid),
                    .block = size_of(block),
                    .shared_bytes = shared_bytes,
                    .cooperative = cooperative,
                    .cluster = size_of(cluster)},
                   arguments, like);
          },
          "grid"_a, "block"_a, "arguments"_a, "shared_bytes"_a = 0, "like"_a = nb::none(),
          "cooperative"_a = false, "cluster"_a = 1, Guarded())
      .def("resources",
           [dict](const On<Function>& self) {
             const Resources uses = self.handle.resources();
             return dict("registers"_a = uses.registers,
                         "static_shared_bytes"_a = uses.static_shared_bytes,
                         "local_bytes"_a = uses.local_bytes, "max_threads"_a = uses.max_threads);
           })
      .def(
          "occupancy",
          [dict](const On<Function>& self, nb::handle block, std::size_t shared_bytes) {
            const Occupancy most = self.handle.occupancy(size_of(block), shared_bytes);
            return dict("blocks_per_multiprocessor"_a = most.blocks_per_multiprocessor,
                        "blocks"_a = most.blocks);
          },
          "block"_a, "shared_bytes"_a = 0, Guarded());
}

void bind_variable(nb::module_& module) {
  using Variable = On<Tensor>;
  picklable_class<Variable>(module, "Variable")
      .def(
          "read",
          [](const Variable& self, nb::handle like) {
            const Tensor& tensor = self.handle;
            std::vector<std::byte> bytes(static_cast<std::size_t>(tensor.size()) *
                                         kiln::size_of(tensor.dtype()));
            const Stream stream = stream_like(*self.context, like);
            without_gil([&] { tensor.read(bytes, stream); });
            return nb::bytes(bytes.data(), bytes.size());
          },
          nb::kw_only(), "like"_a = nb::none(), Guarded())
      .def(
          "write",
          [](const Variable& self, nb::handle values, nb::handle like) {
            const HostBytes given(values);
            std::vector<std::byte> bytes(given.size());
            given.copy_to(bytes.data());
            const Stream stream = stream_like(*self.context, like);
            without_gil([&] { self.handle.write(bytes, stream); });
          },
          "values"_a, nb::kw_only(), "like"_a = nb::none(), Guarded())
      .def("__dlpack__",
           [](const Variable& self, const nb::kwargs& /*ready on any stream*/) {
             return Export{self.handle}.capsule();
           })
      .def("__dlpack_device__", [](const Variable& self) { return Export{self.handle}.device(); });
}

void bind_module(nb::module_& module) {
  picklable_class<CompiledModule>(module, "Module")
      .def(
          "function",
          [](const CompiledModule& self, std::string_view kernel) {
            return On<Function>{self.context,
                                self.handle.function(kernel),
                                {"function", nb::make_tuple(nb::find(self), kernel)}};
          },
          "kernel"_a)
      .def(
          "variable",
          [](const CompiledModule& self, std::string_view name, nb::handle given) {
            const DType dtype = parse_dtype(dtype_name(given));
            return On<Tensor>{self.context,
                              without_gil([&] { return self.handle.variable(name, dtype); }),
                              {"variable", nb::make_tuple(nb::find(self), name, name_of(dtype))}};
          },
          "name"_a, "dtype"_a = "uint8", Guarded())
      .def(
          "assembly",
          [](const CompiledModule& self) {
            return assembly_of(self.source, self.context->runtime().device().target);
          },
          Guarded());
}

}  // namespace

void bind_own_kernels(nb::module_& module, nb::class_<SharedRuntime>& runtime) {
  bind_function(module);
  bind_variable(module);
  bind_module(module);
  module.def(
      "assembly",
      [](nb::handle source, const Names& kernels, std::string_view target, const Headers& headers,
         const Names& options, const Paths& include_dirs) {
        return assembly_of(source_of(source, kernels, headers, options, include_dirs), target);
      },
      "source"_a, "kernels"_a, nb::kw_only(), "target"_a, "headers"_a = nb::dict(),
      "options"_a = nb::tuple(), "include_dirs"_a = nb::tuple(), Guarded());
  module.def(
      "define",
      [](std::string_view definition, const std::filesystem::path& folder) {
        return without_gil([&] { return define(definition, folder); });
      },
      Guarded());
  module.def(
      "define_file",
      [](const std::filesystem::path& file) {
        return without_gil([&] { return define_file(file); });
      },
      Guarded());
  runtime.def(
      "compile",
      [](const SharedRuntime& self, nb::handle source, const Names& kernels, const Headers& headers,
         const Names& options, const Paths& include_dirs) {
        return compile(self, source_of(source, kernels, headers, options, include_dirs));
      },
      "source"_a, "kernels"_a, nb::kw_only(), "headers"_a = nb::dict(), "options"_a = nb::tuple(),
      "include_dirs"_a = nb::tuple(), Guarded());
}

}  // namespace kiln::python
