// The tunings that `kiln tune` has stored, in the cache and in bundles.
#pragma once

#include <map>
#include <mutex>

#include "cache/key.h"
#include "runtime/families/tunables.h"
#include "runtime/jit/binary_store.h"
#include "runtime/ops/computation.h"

namespace kiln {

/// Format 2: for one kernel's problem, by its text. Neither the mode nor an alignment is part of
/// that, so they change no bit.
cache::Key tuning_key(const std::string& problem, const Target& target);

/// Format 1, which is still read: for a whole call. It names parameters by their positions.
cache::Key call_tuning_key(Computation computation, ir::Signature signature, const Target& target);

/// The value, in both formats.
///
///     tuning := (name:text, option:text)*
std::string encode_tuning(const Tuning& tuning);

/// Reads tunings, and remembers those that it found, for a bundle. Thread-safe.
class StoredTunings {
 public:
  explicit StoredTunings(BinaryStore& store) : store_(store) {}

  std::optional<Tuning> find(const cache::Key& key);
  /// By their keys' bytes. No other thread may be finding one.
  const std::map<std::string, std::string>& found() const { return found_; }

 private:
  BinaryStore& store_;
  std::mutex mutex_;
  std::map<std::string, std::string> found_;
};

/// For which tunable parameters a position, as in `map.threads.2`, means the same kernel in every
/// release. That takes kernels that can be cut only one way, and can come in only one order.
class SettledPositions {
 public:
  /// `tasks` is how many the plan has.
  SettledPositions(const ir::Program& lowered, bool is_one_operator, std::size_t tasks);

  /// For a plan in which some products have become an opaque operator.
  void unsettle_products() { products_ = opaque_ = reductions_ = false; }

  bool operator()(std::string_view name) const;

 private:
  bool products_;
  bool opaque_;
  bool reductions_;
  bool maps_;
};

}  // namespace kiln
