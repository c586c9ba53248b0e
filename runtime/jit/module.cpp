#include "runtime/jit/module.h"

#include "runtime/backends/signature.h"

namespace kiln::detail {

FunctionState::FunctionState(Driver& driver, NativeModule module, KernelSymbol kernel,
                             std::vector<ParameterType> types)
    : driver(driver),
      kernel(std::move(kernel)),
      types(std::move(types)),
      native(driver.function(module, this->kernel.symbol)) {}

ModuleState::ModuleState(const std::shared_ptr<Driver>& driver, Binary binary)
    : driver(driver),
      native(driver->load(binary.code), [driver](NativeModule module) { driver->unload(module); }),
      variables(variables_of(binary.code, driver->target().backend)) {
  for (std::size_t i = 0; i < binary.kernels.size(); ++i) {
    std::vector<ParameterType> types = parameter_types(binary, i);
    functions.emplace_back(*driver, native.get(), std::move(binary.kernels[i]), std::move(types));
  }
}

}  // namespace kiln::detail
