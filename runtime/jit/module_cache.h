#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "runtime/core/lru.h"
#include "runtime/jit/binary_store.h"
#include "runtime/jit/module.h"

namespace kiln {

using LoadedModule = std::shared_ptr<const detail::ModuleState>;

/// The modules that are loaded on one device, in front of the stores. Thread-safe.
class ModuleCache {
 public:
  struct Obtained {
    LoadedModule module;
    bool compiled = false;
  };

  ModuleCache(std::shared_ptr<Driver> driver, BinaryStore& store);

  /// Null unless it is loaded or stored. Never waits for a compile.
  LoadedModule find(const Source& source, Origin furthest);
  /// Of the threads that want one module, one compiles it and the others wait.
  Obtained obtain(const Source& source, CompileWorker* worker = nullptr);

 private:
  std::string key_for(const Source& source);
  LoadedModule loaded(const std::string& key);
  LoadedModule load(const std::string& key, Binary binary);

  std::shared_ptr<Driver> driver_;
  BinaryStore& store_;
  std::mutex mutex_;
  Lru<LoadedModule> modules_;
  std::set<std::string> in_progress_;
  std::condition_variable progress_;
};

}  // namespace kiln
