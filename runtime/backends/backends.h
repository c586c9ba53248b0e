// What each back end provides.
#pragma once

#include <memory>

#include "runtime/backends/compiler.h"
#include "runtime/backends/driver.h"

namespace kiln {

namespace cuda {
std::unique_ptr<Compiler> find_compiler(const CompilerNeeds& needs);
bool driver_is_installed();
std::unique_ptr<Driver> open_driver(int ordinal);
}  // namespace cuda

namespace hip {
std::unique_ptr<Compiler> find_compiler();
bool driver_is_installed();
std::unique_ptr<Driver> open_driver(int ordinal);
}  // namespace hip

namespace host {
std::unique_ptr<Compiler> find_compiler();
std::unique_ptr<Driver> open_driver(const Target& target);
}  // namespace host

}  // namespace kiln
