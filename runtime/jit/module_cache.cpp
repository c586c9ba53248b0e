#include "runtime/jit/module_cache.h"

#include "runtime/backends/cuda/headers.h"
#include "runtime/core/scope_exit.h"
#include "runtime/jit/stored_form.h"

namespace kiln {

ModuleCache::ModuleCache(std::shared_ptr<Driver> driver, BinaryStore& store, std::size_t capacity)
    : driver_(std::move(driver)), store_(store), modules_(capacity) {}

std::string ModuleCache::key_for(const Source& source) {
  // The compiler stays the same for as long as we do. Its headers may not.
  const Target& target = driver_->target();
  const bool reads_installed =
      target.backend == Backend::cuda && cuda::names_nvidias_header(source);
  return (reads_installed ? store_.key_for(source, target) : portable_key(source, target)).bytes();
}

LoadedModule ModuleCache::loaded(const std::string& key) {
  const std::scoped_lock lock(mutex_);
  return look_up(key);
}

LoadedModule ModuleCache::look_up(const std::string& key) {
  if (const LoadedModule* module = modules_.find(key)) return *module;
  const auto held = with_variables_.find(key);
  return held != with_variables_.end() ? held->second.lock() : nullptr;
}

LoadedModule ModuleCache::load(const std::string& key, Binary binary) {
  auto module = std::make_shared<const detail::ModuleState>(driver_, std::move(binary));
  std::optional<LoadedModule> evicted;  // Unloading waits for the device, so it follows the unlock.
  const std::scoped_lock lock(mutex_);
  evicted = modules_.insert(key, module);
  if (!module->variables.empty()) {
    std::erase_if(with_variables_, [](const auto& each) { return each.second.expired(); });
    with_variables_[key] = module;
  }
  return module;
}

LoadedModule ModuleCache::find(const Source& source, Origin furthest) {
  const std::string key = key_for(source);
  if (LoadedModule module = loaded(key)) return module;
  auto found = store_.find(source, driver_->target(), furthest);
  return found ? load(key, std::move(found->binary)) : nullptr;
}

ModuleCache::Obtained ModuleCache::obtain(const Source& source, CompileWorker* worker) {
  const std::string key = key_for(source);
  {
    std::unique_lock lock(mutex_);
    progress_.wait(lock, [&] { return !in_progress_.contains(key); });
    if (LoadedModule module = look_up(key)) return {std::move(module), false};
    in_progress_.insert(key);
  }
  const ScopeExit done([&] {
    const std::scoped_lock lock(mutex_);
    in_progress_.erase(key);
    progress_.notify_all();
  });
  BinaryStore::Obtained obtained = store_.obtain(source, driver_->target(), worker);
  return {load(key, std::move(obtained.binary)), obtained.origin == Origin::compiler};
}

}  // namespace kiln
