// A stand-in for libcuda with two sm_90 devices. It runs no kernel, but keeps the driver's rules
// for contexts, captures and pools. The same tests hold the real driver to those rules.
// KILN_FAKE_CUDA_CAPABILITY=103 makes the devices sm_103.

#include "tests/backends/fake_cuda.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

namespace {

constexpr int invalid_value = 1;
constexpr int not_supported = 801;
constexpr int not_during_a_capture = 900;
constexpr int capture_invalidated = 901;
constexpr int implicit_dependency = 906;
constexpr int relaxed = 2;
constexpr std::size_t device_bytes = std::size_t{1} << 30;

struct Stream {
  bool blocking;
  bool destroyed = false;
};

struct Pool {
  std::uint64_t threshold = 0;
  std::uint64_t used = 0;
  std::uint64_t held = 0;
};

struct Allocation {
  std::size_t bytes;
  Pool* pool;
  bool in_graph;
};

struct LaunchConfig {
  std::array<unsigned, 7> sizes;
  Stream* stream;
  const std::array<unsigned, 18>* attributes;
  unsigned count;
};

using UserObject = std::shared_ptr<void>;

struct Graph {
  std::vector<UserObject> objects;
  std::list<FakeCudaRecord::Kernel> nodes;
};

struct GraphExec {
  std::list<FakeCudaRecord::Kernel> nodes;
  /// That of its first launch.
  std::optional<Stream*> stream{};
};

struct Capture {
  Stream* stream;
  std::unique_ptr<Graph> graph = std::make_unique<Graph>();
  bool invalidated = false;
};

std::mutex mutex;
std::array<char, 2> contexts;
thread_local void* context = nullptr;
thread_local int capture_mode = 0;
std::optional<Capture> capture;
std::list<Stream> streams;
std::list<Pool> pools;
std::map<std::uintptr_t, Allocation> allocations;
/// No address comes twice, so a test that sees one again knows that Kiln reused it.
std::uintptr_t next_address = std::uintptr_t{1} << 40;

/// The handles below 3 are the default stream's two and the per-thread one.
bool is_default(const Stream* stream) { return reinterpret_cast<std::uintptr_t>(stream) < 2; }
bool is_created(const Stream* stream) { return reinterpret_cast<std::uintptr_t>(stream) > 2; }
bool is_captured(const Stream* stream) { return capture && capture->stream == stream; }
bool is_blocked(const Stream* stream) {
  return capture && capture->stream->blocking && is_default(stream);
}

int mistake(const char* what, int status) {
  fake_cuda_record()->mistakes.emplace_back(what);
  if (capture && status >= not_during_a_capture) capture->invalidated = true;
  return status;
}

/// One of the driver's calls. It holds the lock, and gathers the first rule that is broken.
class Call {
 public:
  Call() {
    if (context == nullptr) status_ = mistake("no context is current", invalid_value);
  }
  Call& on(const Stream* stream) {
    if (is_created(stream) && stream->destroyed)
      status_ = mistake("a destroyed stream is used", invalid_value);
    if (is_blocked(stream)) status_ = mistake("the default stream is used", implicit_dependency);
    return *this;
  }
  /// It allocates, frees or waits.
  Call& unsafe(bool is_so = true) {
    if (is_so && capture && capture_mode != relaxed)
      status_ = mistake("an unsafe call is made during a capture", not_during_a_capture);
    return *this;
  }
  template <class Work>
  int then(const Work& work) {
    return status_ != 0 ? status_ : work();
  }
  int counts(int made) {
    return then([&] { return fake_cuda_record()->alive += made, 0; });
  }

 private:
  std::scoped_lock<std::mutex> lock_{mutex};
  int status_ = 0;
};

int allocate(std::uintptr_t* address, const Allocation& allocation) {
  *address = std::exchange(next_address, next_address + (allocation.bytes / 256 + 1) * 256);
  allocations.emplace(*address, allocation);
  if (Pool* pool = allocation.pool)
    pool->held = std::max(pool->held, pool->used += allocation.bytes);
  return ++fake_cuda_record()->alive, 0;
}

int release(std::uintptr_t address) {
  const auto allocation = allocations.extract(address);
  if (!allocation) return mistake("what is freed is not allocated", invalid_value);
  if (Pool* pool = allocation.mapped().pool) pool->used -= allocation.mapped().bytes;
  return --fake_cuda_record()->alive, 0;
}

/// A pool gives up its surplus when the program waits for the device.
int shrink_pools() {
  for (Pool& pool : pools) pool.held = std::clamp(pool.threshold, pool.used, pool.held);
  return 0;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-named-parameter): NVIDIA's names.
extern "C" {

FakeCudaRecord* fake_cuda_record() {
  static FakeCudaRecord record;
  return &record;
}

int cuInit(unsigned) { return 0; }
int cuDriverGetVersion(int* version) { return *version = 13000, 0; }
int cuGetErrorName(int, const char** name) { return *name = "CUDA_ERROR_UNKNOWN", 0; }
int cuDeviceGetCount(int* count) { return *count = contexts.size(), 0; }
int cuDeviceGetName(char* name, int size, int) { return std::strncpy(name, "Fake", size), 0; }
int cuDeviceTotalMem_v2(std::size_t* bytes, int) { return *bytes = device_bytes, 0; }
int cuDeviceGetAttribute(int* value, int attribute, int) {
  const char* given = std::getenv("KILN_FAKE_CUDA_CAPABILITY");
  const int capability = given != nullptr ? std::stoi(given) : 90;
  const std::map<int, int> values = {{16, 132}, {75, capability / 10}, {76, capability % 10}};
  return *value = values.at(attribute), 0;
}

int cuDevicePrimaryCtxRetain(void** found, int device) { return *found = &contexts.at(device), 0; }
int cuDevicePrimaryCtxRelease_v2(int) { return 0; }
int cuCtxGetCurrent(void** found) { return *found = context, 0; }
int cuCtxSetCurrent(void* given) { return context = given, 0; }
int cuCtxSynchronize() {
  return Call().then([] {
    return capture ? mistake("a capture's context is synchronized", not_during_a_capture)
                   : shrink_pools();
  });
}

int cuMemGetInfo_v2(std::size_t* free, std::size_t* total) {
  return Call().then([&] {
    *free = *total = device_bytes;
    for (const auto& [address, allocation] : allocations) *free -= allocation.bytes;
    for (const Pool& pool : pools) *free -= pool.held - pool.used;
    return 0;
  });
}
int cuMemPoolCreate(Pool** pool, const void*) {
  if (!fake_cuda_record()->has_pools) return not_supported;
  return Call().unsafe().then(
      [&] { return *pool = &pools.emplace_back(), ++fake_cuda_record()->alive, 0; });
}
int cuMemPoolSetAttribute(Pool* pool, int, const std::uint64_t* threshold) {
  return Call().then([&] { return pool->threshold = *threshold, 0; });
}
int cuMemPoolTrimTo(Pool* pool, std::size_t /*always 0*/) {
  return Call().unsafe().then([&] { return pool->held = pool->used, 0; });
}
int cuMemPoolDestroy(Pool* pool) {
  return Call().unsafe().then([&] { return *pool = {}, --fake_cuda_record()->alive, 0; });
}
int cuMemAllocFromPoolAsync(std::uintptr_t* address, std::size_t bytes, Pool* pool,
                            Stream* stream) {
  return Call().on(stream).unsafe(!is_captured(stream)).then([&] {
    return allocate(address, {bytes, pool, is_captured(stream)});
  });
}
int cuMemFreeAsync(std::uintptr_t address, Stream* stream) {
  return Call().on(stream).unsafe(!is_captured(stream)).then([&] {
    return is_captured(stream) && !allocations.at(address).in_graph
               ? mistake("a graph frees what it did not allocate", invalid_value)
               : release(address);
  });
}
int cuMemAlloc_v2(std::uintptr_t* address, std::size_t bytes) {
  return Call().unsafe().then([&] { return allocate(address, {bytes, nullptr, false}); });
}
int cuMemFree_v2(std::uintptr_t address) {
  return Call().unsafe().then([&] { return release(address); });
}
int cuMemHostAlloc(char** memory, std::size_t bytes, unsigned) {
  return *memory = new char[bytes], Call().unsafe().counts(1);
}
int cuMemFreeHost(const char* memory) { return delete[] memory, Call().unsafe().counts(-1); }
int cuMemcpyAsync(void*, const void*, std::size_t, Stream* stream) {
  return Call().on(stream).counts(0);
}

int cuStreamCreate(Stream** stream, unsigned flags) {
  return Call().then([&] {
    return *stream = &streams.emplace_back(Stream{flags == 0}), ++fake_cuda_record()->alive, 0;
  });
}
int cuStreamDestroy_v2(Stream* stream) {
  return Call().on(stream).then(
      [&] { return stream->destroyed = true, --fake_cuda_record()->alive, 0; });
}
int cuStreamSynchronize(Stream* stream) { return Call().on(stream).unsafe().then(shrink_pools); }
int cuStreamWaitEvent(Stream* stream, void*, unsigned) { return Call().on(stream).counts(0); }
int cuEventCreate(void** event, unsigned) { return *event = context, Call().counts(1); }
int cuEventDestroy_v2(void*) { return Call().counts(-1); }
int cuEventRecord(void*, Stream* stream) { return Call().on(stream).counts(0); }
int cuEventSynchronize(void*) { return Call().unsafe().counts(0); }
int cuEventElapsedTime(float* milliseconds, void*, void*) { return *milliseconds = 1, 0; }

int cuThreadExchangeStreamCaptureMode(int* mode) { return std::swap(*mode, capture_mode), 0; }
int cuStreamBeginCapture_v2(Stream* stream, int /*always global*/) {
  return Call().on(stream).then([&] { return capture = {stream}, 0; });
}
int cuStreamEndCapture(Stream*, Graph** graph) {
  return Call().then([&] {
    Capture ended = *std::exchange(capture, {});
    return ended.invalidated ? capture_invalidated : (*graph = ended.graph.release(), 0);
  });
}
int cuStreamIsCapturing(Stream* stream, int* state) {
  if (const std::scoped_lock lock(mutex); is_blocked(stream)) return implicit_dependency;
  return Call().on(stream).then([&] {
    return *state = !is_captured(stream) ? 0 : capture->invalidated ? 2 : 1, 0;
  });
}
int cuStreamGetCaptureInfo_v2(Stream* stream, int* state, void*, Graph** graph, void*, void*) {
  const int status = cuStreamIsCapturing(stream, state);
  if (status == 0 && *state == 1) *graph = capture->graph.get();
  return status;
}
int cuUserObjectCreate(UserObject** object, void* held, void (*drop)(void*), unsigned, unsigned) {
  return *object = new UserObject(held, drop), 0;
}
int cuGraphRetainUserObject(Graph* graph, UserObject* object, unsigned, unsigned) {
  return Call().then(
      [&] { return graph->objects.push_back(*std::unique_ptr<UserObject>(object)), 0; });
}
int cuGraphDestroy(Graph* graph) { return delete graph, 0; }

int cuModuleLoadData(void** module, const void*) { return *module = context, Call().counts(1); }
int cuModuleUnload(void*) { return Call().unsafe().counts(-1); }
int cuModuleGetFunction(void** function, void* module, const char*) {
  return *function = module, 0;
}
int cuFuncGetAttribute(int* value, int attribute, void*) {
  const std::map<int, int> values = {{0, 256}, {1, 1024}, {3, 16}, {4, 40}};
  return *value = values.at(attribute), 0;
}
int cuFuncSetAttribute(void*, int, int) { return 0; }
int cuTensorMapEncodeTiled() { return not_supported; }
int cuTensorMapEncodeIm2col() { return not_supported; }
int cuLaunchKernel(void* function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                   unsigned, Stream* stream, void**, void**) {
  return Call().on(stream).then([&] {
    fake_cuda_record()->kernels.emplace_back();
    return function == context ? 0 : mistake("a kernel is of another context", invalid_value);
  });
}

#ifndef KILN_OLD_DRIVER
int cuModuleGetGlobal_v2(std::uintptr_t* address, std::size_t*, void*, const char* symbol) {
  return Call().unsafe().then(
      [&] { return fake_cuda_record()->variable = symbol, *address = 1 << 20, 0; });
}
int cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, void*, int threads, std::size_t) {
  return Call().then([&] { return *blocks = 2048 / threads, 0; });
}
int cuLaunchKernelEx(const LaunchConfig* config, void*, void**, void**) {
  return Call().on(config->stream).then([&] {
    std::vector<unsigned>& seen = fake_cuda_record()->configured_launch;
    seen.assign(config->sizes.begin(), config->sizes.end());
    FakeCudaRecord::Kernel& kernel = fake_cuda_record()->kernels.emplace_back();
    for (unsigned i = 0; i < config->count; ++i) {
      const std::array<unsigned, 18>& words = config->attributes[i];
      seen.insert(seen.end(), {words[0], words[2], words[3], words[4]});
      kernel.dependent |= words[0] == 6 && words[2] == 1;
    }
    return 0;
  });
}

using Node = FakeCudaRecord::Kernel;
int cuGraphCreate(Graph** graph, unsigned) { return *graph = new Graph, 0; }
int cuGraphAddKernelNode_v2(Node** node, Graph* graph, Node* const* needs, std::size_t count,
                            const void*) {
  return Call().then([&] {
    if (count > 1 || (count == 1 && *needs != &graph->nodes.back()))
      return mistake("a node does not follow the last", invalid_value);
    return *node = &graph->nodes.emplace_back(Node{.from_graph = true}), 0;
  });
}
int cuGraphKernelNodeSetAttribute(Node*, int, const void*) { return 0; }
int cuGraphAddDependencies_v2(Graph* graph, Node* const* from, Node* const* to,
                              const std::array<std::uint8_t, 8>* edge, std::size_t) {
  return Call().then([&] {
    if (*to != &graph->nodes.back() || *from != &*std::prev(graph->nodes.end(), 2))
      return mistake("a node does not follow the last", invalid_value);
    return (*to)->dependent = *edge == std::array<std::uint8_t, 8>{1, 0, 1}, 0;
  });
}
int cuGraphInstantiateWithFlags(GraphExec** exec, Graph* graph, std::uint64_t) {
  return Call().unsafe().then([&, &record = *fake_cuda_record()] {
    ++record.instantiated;
    if (record.refuses_graphs) return not_supported;
    return *exec = new GraphExec{graph->nodes}, ++record.graphs, ++record.alive, 0;
  });
}
int cuGraphExecKernelNodeSetParams_v2(GraphExec*, Node*, const void*) {
  return Call().then([] { return ++fake_cuda_record()->updates, 0; });
}
int cuGraphLaunch(GraphExec* exec, Stream* stream) {
  FakeCudaRecord& record = *fake_cuda_record();
  if (record.on_graph_launch) record.on_graph_launch();
  return Call().on(stream).then([&] {
    if (is_captured(stream))
      return mistake("a graph is launched in a capture", not_during_a_capture);
    if (std::exchange(exec->stream, stream).value_or(stream) != stream)
      return mistake("a graph makes one stream wait for another", invalid_value);
    return std::ranges::copy(exec->nodes, std::back_inserter(record.kernels)), 0;
  });
}
int cuGraphExecDestroy(GraphExec* exec) {
  return Call().unsafe().then([&, &record = *fake_cuda_record()] {
    return delete exec, --record.graphs, --record.alive, 0;
  });
}
#endif
}
// NOLINTEND(readability-identifier-naming, readability-named-parameter)
