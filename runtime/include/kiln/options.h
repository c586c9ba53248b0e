#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace kiln {

enum class Specialize {
  automatic,  ///< An exact kernel if one is stored, else the dynamic one.
  exact,      ///< Extents and strides are constants in the kernel.
  dynamic,    ///< They are arguments, so one kernel serves many shapes.
};

enum class LogLevel { debug, info, warning, error, off };

/// A Runtime's settings. One that is left unset comes from its environment variable, if that is
/// set.
struct Options {
  /// `auto`, `host`, `host64`, `cuda[:N]` or `hip[:N]`. KILN_DEVICE.
  std::optional<std::string> device{};
  /// KILN_CACHE_DIR. An empty path turns the disk cache off.
  std::optional<std::filesystem::path> cache_dir{};
  /// KILN_SPECIALIZE.
  std::optional<Specialize> specialize{};
  /// KILN_LOG. Messages go to `log` if it is set, else to standard error. With neither set, Kiln
  /// is silent.
  std::optional<LogLevel> log_level{};
  std::function<void(LogLevel, std::string_view)> log{};

  /// Sets an option from text, under its name on the command line: `set("specialize", "exact")`.
  void set(std::string_view name, std::string_view value);
};

}  // namespace kiln
