#include "runtime/jit/binary_store.h"

#include <chrono>

#include "cache/bytes.h"
#include "runtime/core/error.h"
#include "runtime/core/limits.h"
#include "runtime/jit/stored_form.h"

namespace kiln {

BinaryStore::BinaryStore(const Options& options, Log log) : log_(std::move(log)) {
  if (!options.cache_dir) {
    log_.warn(
        "kernels are not being saved: none of KILN_CACHE_DIR, XDG_CACHE_HOME and HOME is set");
  } else if (!options.cache_dir->empty()) {
    disk_.emplace(*options.cache_dir, [this](std::string_view message) { log_.warn(message); });
  }
}

Compiler& BinaryStore::compiler_for(const Target& target) {
  const std::scoped_lock lock(finding_compiler_);
  std::unique_ptr<Compiler>& compiler = compilers_.at(static_cast<std::size_t>(target.backend));
  if (!compiler) compiler = find_compiler(target.backend);
  return *compiler;
}

std::optional<Binary> BinaryStore::read(const cache::Key& key) const {
  try {
    if (const auto value = disk_ ? disk_->get(key) : std::nullopt) return decode_binary(*value);
  } catch (const cache::FormatError& error) {
    log_.warn(fmt::format("ignoring the cache entry {}: {}", key.digest(), error.what()));
  }
  return std::nullopt;
}

std::optional<Binary> BinaryStore::find(const Source& source, const Target& target) {
  return read(full_key(portable_key(source, target), compiler_for(target)));
}

Binary BinaryStore::compile(const Source& source, const Target& target) {
  const auto start = std::chrono::steady_clock::now();
  Binary binary = compiler_for(target).compile(source, target);
  for (const KernelSymbol& kernel : binary.kernels) {
    if (kernel.argument_bytes() > limits::argument_bytes) {
      fail(ErrorKind::limit, "{} takes {} bytes of arguments, past the limit of {}", kernel.name,
           kernel.argument_bytes(), limits::argument_bytes);
    }
  }
  const std::chrono::duration<double, std::milli> took = std::chrono::steady_clock::now() - start;
  log_.info(fmt::format("compiled {} for {} in {:.0f} ms", source.kernels.front(), target.name,
                        took.count()));
  log_.debug(source.source);
  return binary;
}

BinaryStore::Obtained BinaryStore::obtain(const Source& source, const Target& target) {
  const cache::Key key = full_key(portable_key(source, target), compiler_for(target));
  if (std::optional<Binary> stored = read(key)) return {std::move(*stored), false};
  Binary binary = compile(source, target);
  if (disk_) disk_->put(key, encode_binary(binary));
  return {std::move(binary), true};
}

}  // namespace kiln
