// The CPU as a device. Work runs when it is queued, so streams have nothing to order.

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <cstring>

#include "runtime/backends/backends.h"
#include "runtime/backends/host/launch.h"
#include "runtime/core/error.h"
#include "runtime/core/parallel.h"
#include "runtime/targets/launch_limits.h"

namespace kiln::host {
namespace {

using Clock = std::chrono::steady_clock;

/// Each block of a cooperative launch has a thread of its own.
constexpr std::uint64_t most_resident_blocks = 32;

/// A path to an open file that no loaded library has had. The loader takes a path that it has seen
/// for the library that it loaded from there, and descriptors are reused; so the file's inode
/// number, which is not, is spelled out in binary with components that mean nothing.
std::string unique_path(int descriptor) {
  struct stat status {};
  ::fstat(descriptor, &status);
  std::string path = "/proc/self/fd/";
  for (auto bits = status.st_ino; bits != 0; bits /= 2) path += bits % 2 != 0 ? "./" : ".//";
  return path + std::to_string(descriptor);
}

class HostDriver final : public Driver {
 public:
  explicit HostDriver(const Target& target) {
    const auto memory =
        static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE));
    describe(target.name, 0, fmt::format("CPU, {} cores", core_count()), target, memory);
  }

  void* take_from_pool(std::size_t bytes, NativeStream /*stream*/) override {
    // Not rounded up, so that AddressSanitizer sees the first byte past the end.
    void* memory = nullptr;
    if (::posix_memalign(&memory, 256, bytes) != 0)
      fail(ErrorKind::device, "the host has no memory for {} bytes", bytes);
    return memory;
  }
  void return_to_pool(void* memory, NativeStream /*stream*/) noexcept override {
    std::free(memory);
  }
  void copy(void* to, const void* from, std::size_t bytes, NativeStream /*stream*/) override {
    std::memcpy(to, from, bytes);
  }

  NativeStream create_stream() override { return reinterpret_cast<NativeStream>(new char); }
  void destroy(NativeStream stream) noexcept override { delete reinterpret_cast<char*>(stream); }
  void synchronize(NativeStream /*stream*/) override {}

  NativeEvent record_event(NativeStream /*stream*/) override {
    return reinterpret_cast<NativeEvent>(new Clock::time_point(Clock::now()));
  }
  void destroy(NativeEvent event) noexcept override { delete time_of(event); }
  void synchronize(NativeEvent /*event*/) override {}
  void wait(NativeStream /*stream*/, NativeEvent /*event*/) override {}
  double milliseconds_between(NativeEvent start, NativeEvent end) override {
    return std::chrono::duration<double, std::milli>(*time_of(end) - *time_of(start)).count();
  }

  NativeModule load(std::string_view code) override {
    // From memory, so that loading needs no writable or executable folder.
    const int descriptor = ::memfd_create("kiln-kernel", MFD_CLOEXEC);
    const bool written =
        descriptor >= 0 && ::write(descriptor, code.data(), code.size()) == std::ssize(code);
    void* module =
        written ? ::dlopen(unique_path(descriptor).c_str(), RTLD_NOW | RTLD_LOCAL) : nullptr;
    const std::string cause = module != nullptr ? "" : written ? ::dlerror() : std::strerror(errno);
    ::close(descriptor);
    if (module == nullptr)
      fail(ErrorKind::device, "loading a kernel failed on the host: {}", cause);
    return static_cast<NativeModule>(module);
  }
  void unload(NativeModule module) noexcept override { ::dlclose(module); }

  NativeFunction function(NativeModule module, const std::string& symbol) override {
    void* entry = ::dlsym(module, symbol.c_str());
    if (entry == nullptr) fail(ErrorKind::device, "a host module has no {}", symbol);
    return static_cast<NativeFunction>(entry);
  }

  // Variables are hidden from dlsym, so that each module has its own.
  void* variable(NativeModule module, const VariableSymbol& variable) override {
    link_map* loaded = nullptr;
    if (::dlinfo(module, RTLD_DI_LINKMAP, &loaded) != 0)
      fail(ErrorKind::device, "finding a host module's variables failed: {}", ::dlerror());
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return reinterpret_cast<void*>(loaded->l_addr + variable.offset);
  }

  Resources resources(NativeFunction /*function*/) override {
    return {.max_threads = most_block_threads};
  }

  Occupancy occupancy(NativeFunction /*function*/, const Geometry& geometry) override {
    const std::uint64_t stacks = most_threads * most_block_threads;
    return {1, static_cast<std::int64_t>(
                   std::min(most_resident_blocks, stacks / volume(geometry.block)))};
  }

  void launch(const KernelLaunch& kernel, NativeStream /*stream*/) override {
    run_grid(reinterpret_cast<host_abi::Entry>(kernel.function), kernel.geometry,
             kernel.arguments.data(), target().wave_size);
  }

 private:
  void* allocate_mapped(std::size_t bytes) override {
    mapped_.resize(bytes);
    return mapped_.data();
  }

  static Clock::time_point* time_of(NativeEvent event) {
    return reinterpret_cast<Clock::time_point*>(event);
  }

  std::vector<std::byte> mapped_;
};

}  // namespace

std::unique_ptr<Driver> open_driver(const Target& target) {
  return std::make_unique<HostDriver>(target);
}

}  // namespace kiln::host
