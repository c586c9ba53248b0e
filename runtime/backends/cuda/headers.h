// NVIDIA's own headers: the toolkit's, CUB, libcu++, Thrust and CUTLASS. They are part of the
// compiler's installation, so a cache key covers them, and a bundle's key and a record do not.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runtime/backends/translation_unit.h"
#include "runtime/user/header_names.h"

namespace kiln::cuda {

constexpr const char* include_variable = "KILN_CUDA_INCLUDE_PATH";

/// Whether any branch of the source includes a header that only NVIDIA has.
bool names_nvidias_header(const Source& source);

/// If a compiler's log says that one of NVIDIA's headers is missing: why, and what to do.
std::optional<std::string> advice_on_headers(std::string_view log, Backend backend);

/// Those that are installed with one NVRTC, or elsewhere on this machine. Thread-safe.
class InstalledHeaders {
 public:
  struct Use {
    /// Of every file that the source may read from folders(). Empty if it needs none.
    std::string digest;
    /// The dialect's headers that NVIDIA's own replace.
    std::set<std::string> replaced;
    /// The files that NVRTC cannot take as they are, by name.
    std::map<std::string, std::pair<std::filesystem::path, Respellings>> respelled;
  };

  explicit InstalledHeaders(std::filesystem::path nvrtc) : nvrtc_(std::move(nvrtc)) {}

  /// In the order of the search.
  const std::vector<std::filesystem::path>& folders();
  Use use_by(const Source& source);
  /// Lets the source's unit find what it uses.
  void supply(const Source& source, TranslationUnit& unit);

 private:
  struct File;
  class Walk;

  /// Null if there is none. It is read again only if it has changed.
  std::shared_ptr<const File> file_at(const std::string& path);

  std::filesystem::path nvrtc_;
  std::once_flag searched_;
  std::vector<std::filesystem::path> folders_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<const File>> files_;
};

}  // namespace kiln::cuda
