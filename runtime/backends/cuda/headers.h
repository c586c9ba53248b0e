// NVIDIA's own headers: the toolkit's, CUB, libcu++, Thrust and CUTLASS. They are part of the
// compiler's installation, so a cache key covers them, and a bundle's key and a record do not.
#pragma once

#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "runtime/backends/cuda/header_walk.h"
#include "runtime/backends/translation_unit.h"

namespace kiln::cuda {

constexpr const char* include_variable = "KILN_CUDA_INCLUDE_PATH";

/// Whether any branch of the source includes a header that only NVIDIA has.
bool names_nvidias_header(const Source& source);

/// If a compiler's log says that one of NVIDIA's headers is missing: why, and what to do.
std::optional<std::string> advice_on_headers(std::string_view log, Backend backend);

/// Those that are installed with one NVRTC, or elsewhere on this machine. Thread-safe.
class InstalledHeaders {
 public:
  explicit InstalledHeaders(std::filesystem::path nvrtc) : nvrtc_(std::move(nvrtc)) {}

  /// In the order of the search.
  const std::vector<std::filesystem::path>& folders();
  /// Of every file that the source may read from those. Empty if it needs none. Reading them all
  /// takes tens of milliseconds, so a note of the answer is kept, and put in `notes` if there are
  /// any.
  std::string digest_for(const Source& source, cache::Store* notes);
  /// Lets the source's unit find what it uses.
  void supply(const Source& source, TranslationUnit& unit);

 private:
  /// Nothing unless it names one of NVIDIA's headers that is installed.
  std::optional<WalkStart> start_for(const Source& source);

  std::filesystem::path nvrtc_;
  std::once_flag searched_;
  std::vector<std::filesystem::path> folders_;
  std::mutex mutex_;
  /// By their keys' bytes.
  std::map<std::string, std::optional<std::string>> notes_;
};

}  // namespace kiln::cuda
