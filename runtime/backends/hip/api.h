// The parts of HIP's ABI that CUDA has no twin of. A test holds them against the real headers.
#pragma once

#include "runtime/backends/gpu_driver.h"
#include "runtime/backends/library.h"

namespace kiln::hip {

constexpr int copy_by_address = 4;  // hipMemcpyDefault
constexpr int device_multiprocessors = 63;
constexpr std::uintptr_t launch_list_end = 3;

/// hipDeviceProp_tR0600, as of ROCm 6. The unversioned call fills an older layout.
struct alignas(8) DeviceProperties {
  std::array<char, 1160> before;
  std::array<char, 256> architecture;
  std::array<char, 56> after;
};

/// hipKernelNodeParams.
struct KernelNode {
  std::array<std::uint32_t, 3> block;
  void** list;
  NativeFunction function;
  std::array<std::uint32_t, 3> grid;
  void** pointers;
  std::uint32_t shared_bytes;
};

/// X(our name, HIP's, parameter types...). Each returns a status, 0 for success.
#define KILN_HIP_FUNCTIONS(X)                                \
  X(current_device, hipGetDevice, int*)                      \
  X(set_device, hipSetDevice, int)                           \
  X(device_attribute, hipDeviceGetAttribute, int*, int, int) \
  X(copy, hipMemcpyAsync, void*, const void*, std::size_t, int, NativeStream)

/// Those that a driver may lack.
#define KILN_OPTIONAL_HIP_FUNCTIONS(X)                                                        \
  X(launch_cooperative, hipModuleLaunchCooperativeKernel, NativeFunction, unsigned, unsigned, \
    unsigned, unsigned, unsigned, unsigned, unsigned, NativeStream, void**)

struct DriverApi {
#define KILN_DECLARE(name, symbol, ...) \
  int (*name)(__VA_ARGS__) = nullptr;  // NOLINT(bugprone-macro-parentheses)
  KILN_HIP_FUNCTIONS(KILN_DECLARE)
  KILN_OPTIONAL_HIP_FUNCTIONS(KILN_DECLARE)
#undef KILN_DECLARE
  int (*properties)(DeviceProperties*, int) = nullptr;
  const char* (*error_name)(int) = nullptr;
};

inline LibrarySearch rocm_library(std::string_view title, const char* variable,
                                  std::vector<std::string> file_names) {
  std::vector<std::string> roots = {"/opt/rocm", "/opt/rocm-*", "/usr"};
  for (const std::filesystem::path& packages : python_package_folders())
    roots.push_back(packages / "_rocm_sdk_core");
  return {title,
          variable,
          std::move(file_names),
          {"ROCM_PATH", "HIP_PATH", "CONDA_PREFIX"},
          std::move(roots),
          "Install ROCm 6 or later, or conda-forge's hip-runtime-amd"};
}

}  // namespace kiln::hip
