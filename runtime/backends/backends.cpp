#include "runtime/backends/backends.h"

#include <algorithm>
#include <charconv>

#include "runtime/backends/cuda/headers.h"
#include "runtime/core/error.h"
#include "runtime/core/text.h"

namespace kiln {
namespace {

struct Vendor {
  std::string_view name;
  bool (*driver_is_installed)();
  std::unique_ptr<Driver> (*open_driver)(int ordinal);
};

constexpr Vendor vendors[] = {{"cuda", cuda::driver_is_installed, cuda::open_driver},
                              {"hip", hip::driver_is_installed, hip::open_driver}};

std::unique_ptr<Driver> open_best_driver(const Log& log) {
  for (const Vendor& vendor : vendors) {
    if (!vendor.driver_is_installed()) continue;
    try {
      return vendor.open_driver(0);
    } catch (const Error& error) {
      log.warn(fmt::format("passing over the {} driver, which is present but unusable: {}",
                           vendor.name, error.what()));
    }
  }
  return host::open_driver(Target::parse("host"));
}

bool compiler_knows(const Target& target) {
  try {
    const std::unique_ptr<Compiler> compiler = find_compiler(target.backend, {target.name});
    return std::ranges::count(compiler->targets(), target.name) > 0;
  } catch (const Error&) {
    return false;  // None is installed.
  }
}

}  // namespace

void KernelSymbol::append_parameter(std::uint64_t size, std::uint64_t alignment) {
  parameters.push_back({(argument_bytes() + alignment - 1) / alignment * alignment, size});
}

void report_compile_error(std::string summary, std::string log, Backend backend) {
  if (const auto advice = cuda::advice_on_headers(log, backend)) summary += ". " + *advice;
  throw CompileError(summary, std::move(log));
}

std::unique_ptr<Compiler> find_compiler(Backend backend, const CompilerNeeds& needs) {
  if (backend == Backend::cuda) return cuda::find_compiler(needs);
  return backend == Backend::hip ? hip::find_compiler() : host::find_compiler();
}

Target find_target(std::string_view name) {
  const Target target = Target::of_device(name);
  return target.is_known() || compiler_knows(target) ? target : Target::parse(name);
}

void Driver::describe(std::string id, int ordinal, std::string name, Target target,
                      std::uint64_t memory_bytes) {
  info_ = {std::move(id), std::move(name), target.name, target.wave_size, memory_bytes};
  target_ = std::move(target);
  ordinal_ = ordinal;
}

void Driver::expect_faults() {
  std::call_once(faults_allocated_, [this] {
    auto* memory = static_cast<Fault*>(allocate_mapped(FaultTable::size * sizeof(Fault)));
    std::fill_n(memory, FaultTable::size, Fault{});
    faults_.use(memory);
  });
}

std::unique_ptr<Driver> open_driver(std::string_view device, const Log& log) {
  const std::string name = lower_case(device);
  if (name == "auto") return open_best_driver(log);
  if (name == "host" || name == "host64") return host::open_driver(Target::parse(name));
  for (const Vendor& vendor : vendors) {
    if (name == vendor.name) return vendor.open_driver(0);
    if (!name.starts_with(fmt::format("{}:", vendor.name))) continue;
    std::uint16_t ordinal = 0;
    const char* end = name.data() + name.size();
    const auto parsed = std::from_chars(name.data() + vendor.name.size() + 1, end, ordinal);
    if (parsed.ec == std::errc() && parsed.ptr == end) return vendor.open_driver(ordinal);
  }
  reject("unknown device {}; the choices are auto, host, host64, cuda[:N] and hip[:N]",
         quote(device));
}

}  // namespace kiln
