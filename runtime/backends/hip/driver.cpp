#include <unistd.h>

#include "runtime/backends/backends.h"
#include "runtime/backends/hip/api.h"
#include "runtime/core/error.h"
#include "runtime/core/text.h"

namespace kiln::hip {
namespace {

constexpr const char* override_variable = "KILN_HIP_LIBRARY";

class HipDriver final : public GpuDriver {
 public:
  explicit HipDriver(int ordinal) : device_(ordinal) {
    const Library library(
        rocm_library("The HIP runtime", override_variable, {"libamdhip64.so.7", "libamdhip64.so.6"})
            .require());
#define KILN_BIND(name, cuda, symbol, ...) library.bind(api_.name, #symbol);
    KILN_GPU_FUNCTIONS(KILN_BIND)
#undef KILN_BIND
#define KILN_BIND(name, symbol, ...) library.bind(hip_.name, #symbol);
    KILN_HIP_FUNCTIONS(KILN_BIND)
#undef KILN_BIND
#define KILN_BIND(name, cuda, symbol, ...) library.bind_if_present(api_.name, #symbol);
    KILN_OPTIONAL_GPU_FUNCTIONS(KILN_BIND)
#undef KILN_BIND
#define KILN_BIND(name, symbol, ...) library.bind_if_present(hip_.name, #symbol);
    KILN_OPTIONAL_HIP_FUNCTIONS(KILN_BIND)
#undef KILN_BIND
    library.bind(hip_.properties, "hipGetDevicePropertiesR0600");
    library.bind(hip_.error_name, "hipGetErrorName");
    library.bind(api_.take_last_error, "hipGetLastError");

    initialise("hip", ordinal);
    DeviceProperties properties{};
    check(hip_.properties(&properties, ordinal), "reading the architecture");
    check(hip_.device_attribute(&multiprocessors_, device_multiprocessors, ordinal),
          "counting the multiprocessors");
    start("hip", ordinal, properties.architecture.data());
  }

  ~HipDriver() override { stop(); }

  void launch(const KernelLaunch& kernel, NativeStream stream) override {
    if (kernel.geometry.cooperative) {
      launch_cooperative(kernel.function, kernel.geometry, stream,
                         ArgumentPointers(kernel.arguments, kernel.parameters).data());
      return;
    }
    launch_with(kernel.function, kernel.geometry, stream, nullptr,
                ArgumentBuffer(kernel.arguments, kernel.parameters, launch_list_end).data());
  }

 private:
  /// Calls `use(the kernel as a node's parameters)`, which gives a status.
  template <class Use>
  void as_node(const KernelLaunch& kernel, const Use& use) const {
    ArgumentPointers pointers(kernel.arguments, kernel.parameters);
    const KernelNode node{.block = kernel.geometry.block,
                          .list = nullptr,
                          .function = kernel.function,
                          .grid = kernel.geometry.grid,
                          .pointers = pointers.data(),
                          .shared_bytes = kernel.geometry.shared_bytes};
    check(use(&node), "putting a kernel in a graph");
  }

  NativeNode add_node(NativeGraph graph, NativeNode previous, const KernelLaunch& kernel) override {
    if (kernel.geometry.cooperative)
      fail(ErrorKind::unavailable, "a graph of {} takes no cooperative kernel", info().id);
    NativeNode node = nullptr;
    as_node(kernel, [&](const KernelNode* parameters) {
      return api_.graph_add_kernel(&node, graph, previous != nullptr ? &previous : nullptr,
                                   previous != nullptr ? 1 : 0, parameters);
    });
    return node;
  }

  void set_node(NativeGraphExec exec, NativeNode node, const KernelLaunch& kernel) override {
    as_node(kernel, [&](const KernelNode* parameters) {
      return api_.exec_set_kernel(exec, node, parameters);
    });
  }

  void launch_cooperative(NativeFunction function, const Geometry& geometry, NativeStream stream,
                          void** pointers) {
    const Scope scope(*this);
    const auto& [grid, block, shared_bytes, cooperative, cluster] = geometry;
    check(require(hip_.launch_cooperative, "cooperative launches")(
              function, grid[0], grid[1], grid[2], block[0], block[1], block[2], shared_bytes,
              stream, pointers),
          "a launch");
  }

  std::optional<std::uintptr_t> enter() noexcept override {
    int current = 0;
    hip_.current_device(&current);
    if (current == device_) return std::nullopt;
    hip_.set_device(device_);
    return current;
  }

  void leave(std::uintptr_t previous) noexcept override {
    hip_.set_device(static_cast<int>(previous));
  }

  int copy_async(void* to, const void* from, std::size_t bytes, NativeStream stream) override {
    return hip_.copy(to, from, bytes, copy_by_address, stream);
  }

  const char* status_name(int status) const override { return hip_.error_name(status); }

  DriverApi hip_;
  int device_;
};

}  // namespace

// The library comes with the compiler, GPU or not. The kernel's driver is what shows a GPU.
bool driver_is_installed() {
  return ::access("/dev/kfd", F_OK) == 0 || !environment(override_variable).empty();
}

std::unique_ptr<Driver> open_driver(int ordinal) { return std::make_unique<HipDriver>(ordinal); }

}  // namespace kiln::hip
