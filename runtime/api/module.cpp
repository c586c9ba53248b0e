#include "runtime/jit/module.h"

#include <kiln/module.h>

#include <algorithm>
#include <cstring>

#include "runtime/backends/signature.h"
#include "runtime/core/handles.h"
#include "runtime/core/layout.h"
#include "runtime/core/limits.h"
#include "runtime/core/text.h"
#include "runtime/engine/tensor.h"
#include "runtime/targets/launch_limits.h"

namespace kiln {
namespace {

using detail::FunctionState;

Geometry geometry_of(const Launch& launch, const Target& target) {
  const auto sizes = [](const Dim3& size) { return std::array{size.x, size.y, size.z}; };
  Geometry geometry =
      checked_geometry({sizes(launch.grid), sizes(launch.block),
                        static_cast<std::int64_t>(launch.shared_bytes), sizes(launch.cluster)},
                       target);
  geometry.cooperative = launch.cooperative;
  return geometry;
}

void write_argument(std::byte* to, const Function::Argument& argument,
                    const FunctionState& function, std::size_t index) {
  const ParameterType& type = function.types[index];
  if (argument.number) {
    try {
      const std::uint64_t bits = encode_argument(*argument.number, type);
      std::memcpy(to, &bits, type.size);
    } catch (const Error& error) {
      reject("argument {} of {}: {}", index, function.kernel.name, error.what());
    }
  } else if (argument.size == type.size) {
    std::memcpy(to, argument.data, type.size);
  } else {
    reject("argument {} of {} has {} bytes, where the kernel takes {}", index, function.kernel.name,
           argument.size, type.size);
  }
}

Occupancy occupancy_of(const FunctionState& function, const Geometry& geometry) {
  return function.driver.occupancy(function.ready_for(geometry), geometry);
}

/// Blocks that wait for each other would hang unless all of them are resident.
void require_resident(const FunctionState& function, const Geometry& geometry) {
  const std::int64_t most = occupancy_of(function, geometry).blocks;
  if (volume(geometry.grid) <= static_cast<std::uint64_t>(most)) return;
  reject(
      "a cooperative launch of {} has {} blocks, and {} runs at most {} at once, of {} threads and "
      "{} bytes of dynamic shared memory",
      function.kernel.name, volume(geometry.grid), function.driver.info().id, most,
      volume(geometry.block), geometry.shared_bytes);
}

/// A driver says no more than "invalid value" of a block that is too large for this one kernel.
void explain_refusal(const Error& refusal, const FunctionState& function,
                     const Geometry& geometry) {
  Resources uses;
  try {
    uses = function.driver.resources(function.native);
  } catch (const Error&) {
    return;  // The device has failed, which the first error says.
  }
  if (volume(geometry.block) > static_cast<std::uint64_t>(uses.max_threads)) {
    fail(refusal.kind(), "{}: its registers or __launch_bounds__ hold {} to blocks of {} threads",
         refusal.what(), function.kernel.name, uses.max_threads);
  }
  const Target& target = function.driver.target();
  if (uses.static_shared_bytes + geometry.shared_bytes > target.shared_bytes) {
    fail(refusal.kind(), "{}: {} has {} bytes of static shared memory, and {} has {} in all",
         refusal.what(), function.kernel.name, uses.static_shared_bytes, target.name,
         target.shared_bytes);
  }
}

std::string without_spaces(std::string_view name) { return join(split(name, " "), ""); }

bool spelled_alike(std::string_view a, std::string_view b) {
  return a == b || without_spaces(a) == without_spaces(b);
}

const VariableSymbol& find_variable(const detail::ModuleState& module, std::string_view name) {
  std::vector<std::string_view> names;
  for (const VariableSymbol& variable : module.variables) {
    if (spelled_alike(variable.name, name)) return variable;
    names.push_back(variable.name);
  }
  if (names.empty()) {
    reject("unknown variable {}; the module has none (a compiler may drop a static or const one)",
           quote(name));
  }
  reject_unknown("variable", name, names);
}

}  // namespace

void Function::launch_with(const Launch& launch, List<Argument> arguments) const {
  const FunctionState& function = state_of(*this);
  const KernelSymbol& kernel = function.kernel;
  if (arguments.size() != kernel.parameters.size()) {
    reject("{} takes {} argument(s), and was given {}", kernel.name, kernel.parameters.size(),
           arguments.size());
  }
  alignas(128) std::array<std::byte, limits::argument_bytes> buffer;
  std::memset(buffer.data(), 0, kernel.argument_bytes());
  for (std::size_t i = 0; i < arguments.size(); ++i)
    write_argument(buffer.data() + kernel.parameters[i].offset, arguments[i], function, i);
  const Geometry geometry = geometry_of(launch, function.driver.target());
  if (volume(geometry.grid) == 0) return;
  if (geometry.cooperative) require_resident(function, geometry);
  try {
    function.launch(geometry, std::span(buffer).first(kernel.argument_bytes()),
                    native_stream(launch.stream, function.driver));
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::device) explain_refusal(error, function, geometry);
    throw;
  }
}

std::span<const ParameterType> Function::parameters() const { return state_of(*this).types; }

Resources Function::resources() const {
  const FunctionState& function = state_of(*this);
  return function.driver.resources(function.native);
}

Occupancy Function::occupancy(Dim3 block, std::size_t shared_bytes) const {
  const FunctionState& function = state_of(*this);
  return occupancy_of(function, geometry_of({.block = block, .shared_bytes = shared_bytes},
                                            function.driver.target()));
}

Function Module::function(std::string_view kernel) const {
  std::vector<std::string_view> names;
  for (const FunctionState& function : state_of(*this).functions) {
    if (spelled_alike(function.kernel.name, kernel)) {
      return make_handle<Function>(
          std::shared_ptr<const FunctionState>(shared_state(*this), &function));
    }
    names.push_back(function.kernel.name);
  }
  reject_unknown("kernel", kernel, names);
}

Tensor Module::variable(std::string_view name, DType dtype) const {
  const detail::ModuleState& module = state_of(*this);
  const VariableSymbol& variable = find_variable(module, name);
  if (variable.bytes % size_of(dtype) != 0) {
    reject("the variable {} has {} bytes, which is no whole number of {}", variable.name,
           variable.bytes, name_of(dtype));
  }
  const auto length = static_cast<std::int64_t>(variable.bytes / size_of(dtype));
  return wrap_tensor(std::make_shared<detail::StreamState>(module.driver, nullptr, false),
                     module.driver->variable(module.native.get(), variable),
                     normalise({dtype, {length}}),
                     std::const_pointer_cast<detail::ModuleState>(shared_state(*this)));
}

}  // namespace kiln
