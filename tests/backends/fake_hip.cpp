// A stand-in for libamdhip64 with two gfx942 devices. It records launches and runs nothing.

#include "tests/backends/fake_hip.h"

#include <elf.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <list>
#include <map>

namespace {

struct Module;

struct Function {
  const Module* module;
  std::string symbol;
};

struct Module {
  std::string code;
  std::list<Function> functions;
  std::map<std::string, std::array<std::uint64_t, 32>> variables{};
};

int make(void** handle, std::size_t bytes = 1) {
  ++fake_hip_record()->alive;
  return ::posix_memalign(handle, 256, bytes);
}

int release(void* handle) {
  --fake_hip_record()->alive;
  std::free(handle);
  return 0;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-named-parameter): HIP's names.
extern "C" {

FakeHipRecord* fake_hip_record() {
  static FakeHipRecord record;
  return &record;
}

int hipInit(unsigned) { return 0; }
int hipGetDeviceCount(int* count) { return *count = 2, 0; }
int hipGetDevice(int* device) { return *device = fake_hip_record()->device, 0; }
int hipSetDevice(int device) { return fake_hip_record()->device = device, 0; }
int hipDeviceSynchronize() { return 0; }
int hipDeviceTotalMem(std::size_t* bytes, int) { return *bytes = 1 << 30, 0; }
int hipDeviceGetName(char* name, int size, int) { return std::strncpy(name, "Fake", size), 0; }
int hipGetDevicePropertiesR0600(char* properties, int) {
  return std::strncpy(properties + 1160, "gfx942:sramecc+:xnack-", 256), 0;
}
int hipDeviceGetAttribute(int* value, int attribute, int) {
  return *value = 304, attribute == 63 ? 0 : 1;
}
const char* hipGetErrorName(int) { return "hipErrorInvalidValue"; }

int hipMemPoolCreate(void** pool, const void*) { return make(pool); }
int hipMemPoolSetAttribute(void*, int, void*) { return 0; }
int hipMemPoolTrimTo(void*, std::size_t) { return 0; }
int hipMemPoolDestroy(void* pool) { return release(pool); }
int hipMallocFromPoolAsync(void** memory, std::size_t bytes, void*, void*) {
  return make(memory, bytes);
}
int hipMalloc(void** memory, std::size_t bytes) { return make(memory, bytes); }
int hipFree(void* memory) { return release(memory); }
int hipHostMalloc(void** memory, std::size_t bytes, unsigned) { return make(memory, bytes); }
int hipHostFree(void* memory) { return release(memory); }
int hipFreeAsync(void* memory, void*) { return release(memory); }
int hipMemcpyAsync(void* to, const void* from, std::size_t bytes, int, void*) {
  return std::memcpy(to, from, bytes), 0;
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

int hipModuleLoadData(Module** module, const char* image) {
  Elf64_Ehdr header;
  std::memcpy(&header, image, sizeof header);
  if (header.e_machine != EM_AMDGPU) return 1;
  *module =
      new Module{{image, header.e_shoff + std::size_t{header.e_shnum} * header.e_shentsize}, {}};
  return ++fake_hip_record()->alive, 0;
}

int hipModuleUnload(Module* module) { return delete module, --fake_hip_record()->alive, 0; }

int hipModuleGetFunction(Function** function, Module* module, const char* symbol) {
  *function = &module->functions.emplace_back(Function{module, symbol});
  return 0;
}

int hipFuncGetAttribute(int* value, int attribute, const Function*) {
  return *value = 100 + attribute, 0;
}

int hipModuleGetGlobal(void** address, std::size_t*, Module* module, const char* symbol) {
  return *address = &module->variables[symbol],
         module->code.find(symbol) == std::string::npos ? 1 : 0;
}

int hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const Function*, int threads,
                                                       std::size_t) {
  return *blocks = 2048 / threads, 0;
}

// Only the code object says how large the arguments are, so it takes the first two for ints.
int hipModuleLaunchCooperativeKernel(const Function* function, unsigned grid_x, unsigned grid_y,
                                     unsigned grid_z, unsigned block_x, unsigned block_y,
                                     unsigned block_z, unsigned shared, void*,
                                     const char** pointers) {
  fake_hip_record()->launches.push_back(
      {function->module->code,
       function->symbol,
       {grid_x, grid_y, grid_z, block_x, block_y, block_z, shared},
       std::string(pointers[0], sizeof(int)) + std::string(pointers[1], sizeof(int)),
       fake_hip_record()->device,
       true});
  return 0;
}

int hipModuleLaunchKernel(const Function* function, unsigned grid_x, unsigned grid_y,
                          unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z,
                          unsigned shared, void*, void** pointers, void** extra) {
  // HIP takes the list only in this order, and ends it with 3 where CUDA has 0.
  const auto tag = [&](int i) { return reinterpret_cast<std::uintptr_t>(extra[i]); };
  if (pointers != nullptr || tag(0) != 1 || tag(2) != 2 || tag(4) != 3) return 1;
  fake_hip_record()->launches.push_back(
      {function->module->code,
       function->symbol,
       {grid_x, grid_y, grid_z, block_x, block_y, block_z, shared},
       {static_cast<const char*>(extra[1]), *static_cast<std::size_t*>(extra[3])},
       fake_hip_record()->device});
  return 0;
}
}
// NOLINTEND(readability-identifier-naming, readability-named-parameter)
