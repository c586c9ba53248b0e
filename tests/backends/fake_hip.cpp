// A stand-in for libamdhip64. All work is done at once, in the call that asks for it.
//
// KILN_FAKE_HIP_TARGETS lists its devices, as in `gfx942,gfx1100`, and their launches then run in
// the interpreter. KILN_FAKE_HIP_ORDER=descending reverses the order of the waves. With no such
// list, it has two gfx942 devices that only record their launches, and needs no disassembler.
// KILN_FAKE_HIP_MEMORY and KILN_FAKE_HIP_FREE are a device's MiB, and the most for one allocation.

#include "tests/backends/fake_hip.h"

#include <mutex>
#include <utility>

#include "runtime/core/text.h"
#include "tests/amd/interpreter/dispatch.h"
#include "tests/amd/interpreter/fault.h"

namespace {

using namespace kiln;
using namespace kiln::amd;

/// Few, since a cooperative launch may fill them all.
constexpr int compute_units = 4;

constexpr int invalid_value = 1;
constexpr int out_of_memory = 2;
constexpr int launch_failure = 719;
constexpr int unsupported_in_capture = 900;

struct Device {
  std::mutex mutex;
  Memory memory;
};

/// All the devices have it in common. It is never destroyed, since a Runtime may be static.
Device& device() {
  static Device& only = *new Device;
  return only;
}

/// Why this thread's latest call failed. It stands in for the error's name.
thread_local std::string failure;
/// As in ROCm 7, a later call that succeeds leaves it.
thread_local int last_error = 0;

template <class Work>
int attempt(const Work& work) {
  const std::scoped_lock lock(device().mutex);
  try {
    return work(), 0;
  } catch (const std::exception& error) {
    return failure = error.what(), last_error = launch_failure;
  }
}

std::vector<std::string> interpreted_targets() {
  return split(environment("KILN_FAKE_HIP_TARGETS"), ",");
}

std::vector<std::string> targets() {
  const std::vector<std::string> listed = interpreted_targets();
  return listed.empty() ? std::vector<std::string>(2, "gfx942") : listed;
}

std::size_t bytes_from(const char* variable) {
  const std::string given = environment(variable);
  return (given.empty() ? 2048 : std::stoul(given)) << 20;
}

int allocate(void** memory, std::size_t bytes) {
  if (bytes > bytes_from("KILN_FAKE_HIP_FREE")) return last_error = out_of_memory;
  return attempt([&] { *memory = device().memory.allocate(bytes), ++fake_hip_record()->alive; });
}

int release(void* memory) {
  return attempt([&] { device().memory.free(memory), --fake_hip_record()->alive; });
}

/// For a stream, an event or a pool.
int make(void** handle) { return allocate(handle, 1); }

int launch_or_record(const Kernel& kernel, const Launch& launch) {
  return attempt([&, &record = *fake_hip_record()] {
    if (interpreted_targets().empty()) {
      record.launches.push_back({kernel.code->file(),
                                 kernel.name,
                                 {launch.grid[0], launch.grid[1], launch.grid[2], launch.block[0],
                                  launch.block[1], launch.block[2], launch.dynamic_lds_bytes},
                                 launch.arguments,
                                 record.device,
                                 launch.cooperative});
      return;
    }
    const bool descending = environment("KILN_FAKE_HIP_ORDER") == "descending";
    dispatch(kernel, launch, device().memory, descending ? Order::descending : Order::ascending);
  });
}

/// From the address of each.
std::string packed_arguments(const Kernel& kernel, const char* const* pointers) {
  std::string arguments;
  for (const Kernel::Argument& argument : kernel.arguments) {
    if (argument.is_hidden()) continue;
    arguments.resize(argument.offset);
    arguments.append(*pointers++, argument.size);
  }
  return arguments;
}

/// hipKernelNodeParams.
struct KernelNode {
  std::array<unsigned, 3> block;
  void** extra;
  const Kernel* kernel;
  std::array<unsigned, 3> grid;
  const char** pointers;
  unsigned shared;

  std::pair<const Kernel*, Launch> copy() const {
    return {kernel,
            {{grid[0], grid[1], grid[2]},
             {block[0], block[1], block[2]},
             shared,
             packed_arguments(*kernel, pointers)}};
  }
};

/// A chain of kernels. A node's handle is its place, counted from 1.
using NodeChain = std::vector<std::pair<const Kernel*, Launch>>;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-named-parameter): HIP's names.
extern "C" {

FakeHipRecord* fake_hip_record() {
  static FakeHipRecord record;
  return &record;
}

int hipInit(unsigned) { return 0; }
int hipDriverGetVersion(int* version) { return *version = 60342134, 0; }
int hipGetDeviceCount(int* count) { return *count = static_cast<int>(targets().size()), 0; }
int hipGetDevice(int* ordinal) { return *ordinal = fake_hip_record()->device, 0; }
int hipSetDevice(int ordinal) { return fake_hip_record()->device = ordinal, 0; }
int hipDeviceSynchronize() { return 0; }
int hipDeviceTotalMem(std::size_t* bytes, int) {
  return *bytes = bytes_from("KILN_FAKE_HIP_MEMORY"), 0;
}
int hipDeviceGetName(char* name, int size, int) { return std::strncpy(name, "Fake", size), 0; }
int hipGetDevicePropertiesR0600(char* properties, int ordinal) {
  const std::string target = targets().at(ordinal);
  const std::string features = target.starts_with("gfx9") ? ":sramecc+:xnack-" : "";
  return std::strncpy(properties + 1160, (target + features).c_str(), 256), 0;
}
int hipDeviceGetAttribute(int* value, int attribute, int) {
  return *value = compute_units, attribute == 63 ? 0 : invalid_value;
}
int hipGetLastError() { return std::exchange(last_error, 0); }
const char* hipGetErrorName(int status) {
  return status == launch_failure  ? failure.c_str()
         : status == out_of_memory ? "hipErrorOutOfMemory"
                                   : "hipErrorInvalidValue";
}

int hipMemPoolCreate(void** pool, const void*) {
  return fake_hip_record()->capturing ? last_error = unsupported_in_capture : make(pool);
}
int hipMemPoolSetAttribute(void*, int, void*) { return 0; }
int hipMemPoolTrimTo(void*, std::size_t) { return 0; }
int hipMemPoolDestroy(void* pool) { return release(pool); }
int hipMallocFromPoolAsync(void** memory, std::size_t bytes, void*, void*) {
  return allocate(memory, bytes);
}
int hipMalloc(void** memory, std::size_t bytes) { return allocate(memory, bytes); }
int hipFree(void* memory) { return release(memory); }
int hipHostMalloc(void** memory, std::size_t bytes, unsigned) { return allocate(memory, bytes); }
int hipHostFree(void* memory) { return release(memory); }
int hipFreeAsync(void* memory, void*) { return release(memory); }
int hipMemcpyAsync(void* to, const void* from, std::size_t bytes, int, void*) {
  return attempt([&] {
    for (const void* end : {static_cast<const void*>(to), from}) {
      if (device().memory.owns(end)) device().memory.at(reinterpret_cast<u64>(end), bytes);
    }
    std::memcpy(to, from, bytes);
  });
}

int hipStreamCreateWithFlags(void** stream, unsigned) { return make(stream); }
int hipStreamDestroy(void* stream) { return release(stream); }
int hipStreamSynchronize(void*) { return 0; }
int hipStreamIsCapturing(void*, int* state) {
  return *state = fake_hip_record()->capturing ? 1 : 0, 0;
}
int hipStreamGetCaptureInfo_v2(void* stream, int* state, void*, void*, void*, void*) {
  return hipStreamIsCapturing(stream, state);
}
int hipThreadExchangeStreamCaptureMode(int*) { return 0; }
// No graph outlives its capture here.
int hipUserObjectCreate(void**, void* held, void (*drop)(void*), unsigned, unsigned) {
  return drop(held), 0;
}
int hipGraphRetainUserObject(void*, void*, unsigned, unsigned) { return 0; }
int hipStreamWaitEvent(void*, void*, unsigned) { return 0; }
int hipEventCreateWithFlags(void** event, unsigned) { return make(event); }
int hipEventDestroy(void* event) { return release(event); }
int hipEventRecord(void*, void*) { return 0; }
int hipEventSynchronize(void*) { return 0; }
int hipEventElapsedTime(float* milliseconds, void*, void*) { return *milliseconds = 1, 0; }

int hipModuleLoadData(CodeObject** module, const char* image) {
  return attempt([&] {
    auto loaded = std::make_unique<CodeObject>(device().memory, image);
    if (std::ranges::count(targets(), loaded->target()) == 0)
      fault("no device runs code for {}", loaded->target());
    *module = loaded.release();
    ++fake_hip_record()->alive;
  });
}

int hipModuleUnload(CodeObject* module) {
  return attempt([&] { delete module, --fake_hip_record()->alive; });
}

int hipModuleGetFunction(const Kernel** kernel, const CodeObject* module, const char* symbol) {
  return attempt([&] { *kernel = &module->kernel(symbol); });
}

int hipModuleGetGlobal(void** address, std::size_t*, const CodeObject* module, const char* symbol) {
  return attempt([&] { *address = module->variable(symbol).data(); });
}

int hipFuncGetAttribute(int* value, int attribute, const Kernel* kernel) {
  const KernelDescriptor& descriptor = kernel->descriptor;
  const std::array<i64, 5> attributes = {kernel->most_threads, descriptor.lds_bytes, 0,
                                         descriptor.scratch_bytes, kernel->vector_registers};
  return *value = static_cast<int>(attributes.at(attribute)), 0;
}

int hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const Kernel* kernel,
                                                       int threads, std::size_t shared) {
  const std::size_t lds_bytes = std::max<std::size_t>(kernel->descriptor.lds_bytes + shared, 1);
  return *blocks = std::min(2048 / threads, static_cast<int>(most_lds_bytes / lds_bytes)), 0;
}

int hipModuleLaunchCooperativeKernel(const Kernel* kernel, unsigned grid_x, unsigned grid_y,
                                     unsigned grid_z, unsigned block_x, unsigned block_y,
                                     unsigned block_z, unsigned shared, void*,
                                     const char** pointers) {
  const std::string arguments = packed_arguments(*kernel, pointers);
  return launch_or_record(
      *kernel, {{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared, arguments, true});
}

int hipModuleLaunchKernel(const Kernel* kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                          unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                          void*, void** pointers, void** extra) {
  // HIP takes the list only in this order, and ends it with 3 where CUDA has 0.
  const auto tag = [&](int i) { return reinterpret_cast<std::uintptr_t>(extra[i]); };
  if (pointers != nullptr || tag(0) != 1 || tag(2) != 2 || tag(4) != 3) return invalid_value;
  const std::string arguments(static_cast<const char*>(extra[1]),
                              *static_cast<std::size_t*>(extra[3]));
  return launch_or_record(
      *kernel, {{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared, arguments});
}

int hipGraphCreate(NodeChain** graph, unsigned) {
  return attempt([&] { *graph = new NodeChain, ++fake_hip_record()->alive; });
}
int hipGraphDestroy(NodeChain* graph) {
  return attempt([&] { delete graph, --fake_hip_record()->alive; });
}
int hipGraphAddKernelNode(std::size_t* node, NodeChain* graph, const std::size_t* needs,
                          std::size_t count, const KernelNode* kernel) {
  if (count != (graph->empty() ? 0U : 1U) || (count == 1 && *needs != graph->size()))
    return last_error = invalid_value;
  return graph->push_back(kernel->copy()), *node = graph->size(), 0;
}
int hipGraphInstantiateWithFlags(NodeChain** exec, const NodeChain* graph, std::uint64_t) {
  return attempt([&] { *exec = new NodeChain(*graph), ++fake_hip_record()->alive; });
}
int hipGraphExecKernelNodeSetParams(NodeChain* exec, std::size_t node, const KernelNode* kernel) {
  return attempt([&] { exec->at(node - 1) = kernel->copy(), ++fake_hip_record()->updates; });
}
int hipGraphLaunch(const NodeChain* exec, void*) {
  for (const auto& [kernel, launch] : *exec) {
    if (const int status = launch_or_record(*kernel, launch)) return status;
  }
  return attempt([] { ++fake_hip_record()->graph_launches; });
}
int hipGraphExecDestroy(NodeChain* exec) { return hipGraphDestroy(exec); }
}
// NOLINTEND(readability-identifier-naming, readability-named-parameter)
