// A binary that is loaded on a device.
#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "runtime/backends/compiler.h"
#include "runtime/backends/driver.h"

namespace kiln::detail {

struct FunctionState {
  FunctionState(Driver& driver, NativeModule module, KernelSymbol kernel,
                std::vector<ParameterType> types);

  /// The driver's handle, once it may have the shared memory that a launch needs.
  NativeFunction ready_for(const Geometry& geometry) const {
    if (geometry.shared_bytes > 0 && !shared_memory_allowed) {
      driver.allow_shared_memory(native);
      shared_memory_allowed = true;
    }
    return native;
  }

  void launch(const Geometry& geometry, std::span<const std::byte> arguments,
              NativeStream stream) const {
    driver.launch({ready_for(geometry), geometry, arguments, kernel.parameters}, stream);
  }

  Driver& driver;
  KernelSymbol kernel;
  /// One for each of the kernel's parameters.
  std::vector<ParameterType> types;
  NativeFunction native;
  mutable std::atomic<bool> shared_memory_allowed = false;
};

struct ModuleState {
  ModuleState(const std::shared_ptr<Driver>& driver, Binary binary);

  std::shared_ptr<Driver> driver;
  /// Its deleter unloads it, and keeps the driver alive until then.
  std::shared_ptr<OpaqueModule> native;
  std::deque<FunctionState> functions;
  std::vector<VariableSymbol> variables;
};

}  // namespace kiln::detail
