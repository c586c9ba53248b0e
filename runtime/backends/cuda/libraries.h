// Which of NVIDIA's libraries to use.
#pragma once

#include <filesystem>

#include "runtime/backends/compiler.h"
#include "runtime/backends/library.h"

namespace kiln::cuda {

constexpr const char* nvrtc_variable = "KILN_NVRTC_LIBRARY";

LibrarySearch driver_library();

/// The first NVRTC that knows the target, and whose binaries this machine's driver can load. For a
/// kernel that need not run here, the driver is only a preference.
std::filesystem::path find_nvrtc(const CompilerNeeds& needs);

/// Where NVIDIA's headers may be, starting with the installation that this NVRTC is part of.
std::vector<std::filesystem::path> include_folders_near(const std::filesystem::path& nvrtc);

}  // namespace kiln::cuda
