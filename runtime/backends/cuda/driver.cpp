#include <algorithm>
#include <bit>

#include "runtime/backends/backends.h"
#include "runtime/backends/cuda/api.h"
#include "runtime/backends/cuda/libraries.h"
#include "runtime/core/error.h"

namespace kiln::cuda {
namespace {

class CudaDriver final : public GpuDriver {
 public:
  explicit CudaDriver(int ordinal) : device_(ordinal) {
    const Library library(driver_library().require());
#define KILN_BIND(name, symbol, ...) library.bind(api_.name, #symbol);
    KILN_GPU_FUNCTIONS(KILN_BIND)
#undef KILN_BIND
#define KILN_BIND(name, symbol, ...) library.bind(cuda_.name, #symbol);
    KILN_CUDA_FUNCTIONS(KILN_BIND)
#undef KILN_BIND
#define KILN_BIND(name, symbol, ...) library.bind_if_present(api_.name, #symbol);
    KILN_OPTIONAL_GPU_FUNCTIONS(KILN_BIND)
#undef KILN_BIND
#define KILN_BIND(name, symbol, ...) library.bind_if_present(cuda_.name, #symbol);
    KILN_OPTIONAL_CUDA_FUNCTIONS(KILN_BIND)
#undef KILN_BIND

    initialise("cuda", ordinal);
    int major = 0;
    int minor = 0;
    check(cuda_.device_attribute(&major, device_major, ordinal), "reading the architecture");
    check(cuda_.device_attribute(&minor, device_minor, ordinal), "reading the architecture");
    check(cuda_.device_attribute(&multiprocessors_, device_multiprocessors, ordinal),
          "counting the multiprocessors");
    // The primary context is the one that the CUDA runtime, and so PyTorch, uses.
    check(cuda_.retain_context(&context_, ordinal), "opening the device");
    start("cuda", ordinal, fmt::format("sm_{}{}", major, minor));
  }

  ~CudaDriver() override {
    stop();
    cuda_.release_context(ordinal());
  }

  void allow_shared_memory(NativeFunction function) override {
    const Scope scope(*this);
    const int used = attribute_of(function, function_static_shared);
    const int left = static_cast<int>(target().shared_bytes) - used;
    check(cuda_.set_function_attribute(function, function_max_dynamic_shared, left),
          "allowing shared memory");
  }

  void launch(const KernelLaunch& kernel, NativeStream stream) override {
    // One buffer is a little quicker. But where a parameter that is aligned to more than 16 bytes
    // lies is the driver's secret.
    const auto may_be_overaligned = [](const Parameter& each) { return each.size % 32 == 0; };
    Attributes attributes(kernel.geometry);
    if (is_dependent(kernel)) attributes.add({launch_dependent, {1}});
    if (attributes.count == 0 && !kernel.persistent &&
        std::ranges::none_of(kernel.parameters, may_be_overaligned)) {
      return launch_with(
          kernel.function, kernel.geometry, stream, nullptr,
          ArgumentBuffer(kernel.arguments, kernel.parameters, launch_list_end).data());
    }
    const Scope scope(*this);
    spell_out(kernel, [&](const Geometry& geometry, void** pointers) {
      if (attributes.count == 0)
        return launch_with(kernel.function, geometry, stream, pointers, nullptr);
      const LaunchConfig config{geometry.grid, geometry.block,         geometry.shared_bytes,
                                stream,        attributes.list.data(), attributes.count};
      check(require(cuda_.launch_configured, "cooperative and cluster launches")(
                &config, kernel.function, pointers, nullptr),
            "a launch");
    });
  }

 private:
  struct Attributes {
    explicit Attributes(const Geometry& geometry) {
      const auto& [x, y, z] = geometry.cluster;
      if (geometry.cooperative) add({launch_cooperative, {1}});
      if (volume(geometry.cluster) > 1) add({launch_cluster, {x, y, z}});
    }
    void add(const LaunchAttribute& attribute) { list.at(count++) = attribute; }

    std::array<LaunchAttribute, 3> list;
    unsigned count = 0;
  };

  /// Before CUDA 12.3 a graph has no edge for it, and so a capture could not record it.
  bool is_dependent(const KernelLaunch& kernel) const {
    return kernel.dependent && cuda_.add_edges != nullptr;
  }

  /// Calls `use(geometry, the address of each parameter)`.
  template <class Use>
  void spell_out(const KernelLaunch& kernel, const Use& use) const {
    Geometry geometry = kernel.geometry;
    if (!kernel.persistent)
      return use(geometry, ArgumentPointers(kernel.arguments, kernel.parameters).data());
    std::array<EncodedMap, most_tensor_maps> encoded;
    std::array<void*, 1 + most_tensor_maps> pointers = {
        const_cast<std::byte*>(kernel.arguments.data())};
    for (std::size_t i = 0; i < kernel.maps.size(); ++i) {
      pointers.at(1 + i) = &encoded.at(i);
      check(encode(kernel.maps[i], encoded.at(i)), "describing a tensor");
    }
    const std::uint32_t cluster = geometry.cluster[0];
    const std::uint32_t clusters =
        std::max(static_cast<std::uint32_t>(multiprocessors_) / geometry.grid[1] / cluster, 1U);
    geometry.grid[0] = std::min(geometry.grid[0], clusters * cluster);
    use(geometry, pointers.data());
  }

  /// Calls `use(the kernel as a node's parameters)`, which gives a status.
  template <class Use>
  void as_node(const KernelLaunch& kernel, const Use& use) const {
    spell_out(kernel, [&](const Geometry& geometry, void** pointers) {
      const KernelNode node{kernel.function, geometry.grid, geometry.block, geometry.shared_bytes,
                            pointers};
      check(use(&node), "putting a kernel in a graph");
    });
  }

  NativeNode add_node(NativeGraph graph, NativeNode previous, const KernelLaunch& kernel) override {
    const bool has_plain_edge = previous != nullptr && !is_dependent(kernel);
    NativeNode node = nullptr;
    as_node(kernel, [&](const KernelNode* parameters) {
      return api_.graph_add_kernel(&node, graph, has_plain_edge ? &previous : nullptr,
                                   has_plain_edge ? 1 : 0, parameters);
    });
    const Attributes attributes(kernel.geometry);
    for (const LaunchAttribute& attribute : std::span(attributes.list).first(attributes.count)) {
      check(require(cuda_.set_node_attribute, "clusters in a graph")(node, attribute.id,
                                                                     attribute.value.data()),
            "setting a kernel's attribute");
    }
    const ProgrammaticEdge edge;
    if (previous != nullptr && !has_plain_edge)
      check(cuda_.add_edges(graph, &previous, &node, &edge, 1), "joining two kernels");
    return node;
  }

  void set_node(NativeGraphExec exec, NativeNode node, const KernelLaunch& kernel) override {
    as_node(kernel, [&](const KernelNode* parameters) {
      return api_.exec_set_kernel(exec, node, parameters);
    });
  }

  int encode(const TensorMap& map, EncodedMap& encoded) const {
    const int type =
        map.rounds_to_tf32 ? map_of_tf32 : map_of_8_bits + std::countr_zero(map.element_bytes);
    const int swizzle = map_swizzle_32 + std::countr_zero(map.box[0] * map.element_bytes / 32);
    if (!map.im2col) {
      return cuda_.encode_map(&encoded, type, map.rank, map.address, map.extents.data(),
                              map.stride_bytes.data(), map.box.data(), map.steps.data(), 0, swizzle,
                              map_promotion_256, 0);
    }
    return cuda_.encode_im2col_map(&encoded, type, map.rank, map.address, map.extents.data(),
                                   map.stride_bytes.data(), map.im2col->lower.data(),
                                   map.im2col->upper.data(), map.box[0], map.box[1],
                                   map.steps.data(), 0, swizzle, map_promotion_256, 0);
  }

  std::optional<std::uintptr_t> enter() noexcept override {
    Context current = nullptr;
    cuda_.current_context(&current);
    if (current == context_) return std::nullopt;
    cuda_.set_context(context_);
    // To the CUDA runtime, a thread with no context is on device 0. So that one's can stay, for our
    // next call and for the program's own.
    if (current == nullptr && device_ == 0) return std::nullopt;
    return reinterpret_cast<std::uintptr_t>(current);
  }

  void leave(std::uintptr_t previous) noexcept override {
    cuda_.set_context(reinterpret_cast<Context>(previous));  // NOLINT(performance-no-int-to-ptr)
  }

  int copy_async(void* to, const void* from, std::size_t bytes, NativeStream stream) override {
    return cuda_.copy(to, from, bytes, stream);
  }

  const char* status_name(int status) const override {
    const char* name = nullptr;
    return cuda_.error_name(status, &name) == 0 ? name : "an unknown error";
  }

  DriverApi cuda_;
  int device_;
  Context context_ = nullptr;
};

}  // namespace

bool driver_is_installed() { return driver_library().find().has_value(); }

std::unique_ptr<Driver> open_driver(int ordinal) { return std::make_unique<CudaDriver>(ordinal); }

}  // namespace kiln::cuda
