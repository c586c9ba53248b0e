#pragma once

#include <kiln/export.h>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace kiln {

enum class Specialize {
  automatic,  ///< An exact kernel if one is stored, else the dynamic one until a shape is hot.
  exact,      ///< Extents and strides are constants in the kernel.
  dynamic,    ///< They are arguments, so one kernel serves many shapes.
};

enum class LogLevel { debug, info, warning, error, off };

/// A program's own source of device memory. Both are called from any thread, with the `CUstream` or
/// `hipStream_t` in whose order the memory is needed, or is no longer needed.
struct Allocator {
  /// Aligned to 16 bytes. It throws or gives null if there is none.
  std::function<void*(std::size_t bytes, void* stream)> allocate{};
  /// It must not throw.
  std::function<void(void* memory, void* stream)> free{};
};

/// How far a long piece of work has come.
struct Progress {
  /// `kernels` while they compile, or `lengths` while a range is planned.
  std::string_view what;
  std::size_t done = 0;
  std::size_t total = 0;
  /// Since the work began.
  double seconds = 0;
  /// True in the last report, whether or not the work has succeeded.
  bool has_ended = false;
};

/// A Runtime's settings. One that is left unset comes from its environment variable, if that is
/// set.
struct KILN_API Options {
  /// `auto`, `host`, `host64`, `cuda[:N]` or `hip[:N]`. KILN_DEVICE.
  std::optional<std::string> device{};
  /// KILN_CACHE_DIR. An empty path turns the disk cache off.
  std::optional<std::filesystem::path> cache_dir{};
  /// The disk cache's cap in bytes; 2 GiB by default. KILN_CACHE_SIZE.
  std::optional<std::uint64_t> cache_size{};
  /// A bundle to take kernels from. KILN_BUNDLE.
  std::optional<std::filesystem::path> bundle{};
  /// A bundle in memory, instead. It is read while the Runtime is made, and not after.
  std::string_view bundle_bytes{};
  /// A cache shared by many machines: `redis://host:port`. KILN_REMOTE.
  std::optional<std::string> remote{};
  /// Makes a kernel that is not stored an error. KILN_NO_COMPILE.
  std::optional<bool> no_compile{};
  /// A file to append each distinct call to, without its data, as input for warm(). KILN_RECORD.
  std::optional<std::filesystem::path> record{};
  /// KILN_SPECIALIZE.
  std::optional<Specialize> specialize{};
  /// KILN_LOG. Messages go to `log` if it is set, else to standard error. With neither set, Kiln
  /// is silent.
  std::optional<LogLevel> log_level{};
  std::function<void(LogLevel, std::string_view)> log{};
  /// For the tensors and workspaces that Kiln allocates, instead of its own pool.
  std::optional<Allocator> allocator{};
  /// The most freed memory that the pool keeps for reuse, in bytes; an eighth of the GPU's by
  /// default. KILN_POOL_SIZE.
  std::optional<std::uint64_t> pool_size{};
  /// How many of a plan's kernels compile at once. 0, the default, means one for each core.
  /// KILN_JOBS.
  std::optional<unsigned> jobs{};
  /// The `kiln` command, by path or by name. With it, a plan that lacks many kernels compiles them
  /// in worker processes, which scale further than threads. KILN_COMMAND.
  std::optional<std::filesystem::path> command{};
  /// Called about ten times a second on a thread that waits for several kernels or for a range, and
  /// once more at the end. If it throws, the work stops, and the exception reaches the
  /// caller; the last call must not throw.
  std::function<void(const Progress&)> progress{};

  /// Sets an option from text, under its name on the command line: `set("specialize", "exact")`.
  void set(std::string_view name, std::string_view value);
};

}  // namespace kiln
