#pragma once

#include <kiln/options.h>

#include <array>
#include <memory>
#include <mutex>
#include <optional>

#include "cache/disk_store.h"
#include "runtime/backends/compiler.h"
#include "runtime/core/log.h"

namespace kiln {

/// Gets a source's binary from wherever is cheapest. It needs no device, and is thread-safe.
class BinaryStore {
 public:
  struct Obtained {
    Binary binary;
    bool compiled = false;
  };

  /// `options` are resolved.
  BinaryStore(const Options& options, Log log);

  /// Only if it is stored.
  std::optional<Binary> find(const Source& source, const Target& target);
  /// Compiles and stores it if need be.
  Obtained obtain(const Source& source, const Target& target);

 private:
  Compiler& compiler_for(const Target& target);
  std::optional<Binary> read(const cache::Key& key) const;
  Binary compile(const Source& source, const Target& target);

  Log log_;
  std::optional<cache::DiskStore> disk_;
  std::mutex finding_compiler_;
  std::array<std::unique_ptr<Compiler>, 3> compilers_;
};

}  // namespace kiln
