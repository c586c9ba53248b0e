#pragma once

#include <atomic>
#include <condition_variable>
#include <map>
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

  /// Past `capacity`, a module stays loaded only for as long as a handle or a plan holds it.
  ModuleCache(std::shared_ptr<Driver> driver, BinaryStore& store, std::size_t capacity = 1024);

  /// Null unless it is loaded or stored. Never waits for a compile.
  LoadedModule find(const Source& source, Origin furthest);
  /// Of the threads that want one module, one compiles it and the others wait.
  Obtained obtain(const Source& source, CompileWorker* worker = nullptr);

 private:
  std::string key_for(const Source& source);
  LoadedModule loaded(const std::string& key);
  /// The same, for a caller that holds the mutex.
  LoadedModule look_up(const std::string& key);
  LoadedModule load(const std::string& key, Binary binary);

  std::shared_ptr<Driver> driver_;
  BinaryStore& store_;
  std::mutex mutex_;
  Lru<LoadedModule> modules_;
  /// A second copy of one of these, while the first is held, would have variables of its own.
  std::map<std::string, LoadedModule::weak_type> with_variables_;
  std::set<std::string> in_progress_;
  std::condition_variable progress_;
};

}  // namespace kiln
