#include "runtime/jit/module.h"

namespace kiln::detail {

FunctionState::FunctionState(Driver& driver, NativeModule module, KernelSymbol kernel)
    : driver(driver),
      kernel(std::move(kernel)),
      native(driver.function(module, this->kernel.symbol)) {}

ModuleState::ModuleState(const std::shared_ptr<Driver>& driver, Binary binary)
    : native(driver->load(binary.code), [driver](NativeModule module) { driver->unload(module); }) {
  for (KernelSymbol& kernel : binary.kernels)
    functions.emplace_back(*driver, native.get(), std::move(kernel));
}

}  // namespace kiln::detail
