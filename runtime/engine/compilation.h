#pragma once

#include <functional>
#include <string>
#include <vector>

#include "runtime/engine/tunings.h"
#include "runtime/passes/pipeline.h"

namespace kiln {

using passes::Executable;
using passes::Variant;

/// A computation on its way through the passes, for one target. It needs no device, so calls,
/// warm() and explain() all plan alike.
class Compilation {
 public:
  /// The computation's lengths are bound. Its own tuning comes before any that is stored.
  Compilation(const Computation& computation, const Target& target, StoredTunings& stored,
              std::string_view print_after = {});
  /// For a program that came from no computation, and to which no tuning applies.
  Compilation(const ir::Program& program, const Target& target);

  const ir::Signature& signature() const { return signature_; }
  /// Each is planned when it is first asked for.
  Executable& executable(Variant variant);

  /// What the pass that was named to the constructor makes.
  std::string printed(Variant variant);
  /// About the settings of a tuning that had no effect.
  std::vector<std::string> warnings(Variant variant);

  /// Whether other values of its constants could take other kernels.
  bool depends_on_constants() const { return depends_on_constants_; }

  /// The best variant that is stored and that the mode allows. If the mode leaves no choice, it
  /// does not look.
  std::optional<Variant> find_variant(
      Specialize mode, BinaryStore& store,
      const std::function<bool(const Source&, Origin furthest)>& is_stored);

 private:
  void fill_in_constants(KernelCall& call) const;

  const Target& target_;
  bool names_lengths_;
  bool depends_on_constants_ = false;
  std::vector<Scalar> constants_;
  passes::Inspection inspection_;
  ir::Signature signature_;
  passes::Tasks tasks_;
  passes::Tunings tunings_;
  /// The settings that might land on another kernel than they were made for.
  Tuning unsettled_;
  bool has_own_tuning_;
  std::array<std::optional<Executable>, 3> executables_;
};

/// What a call in this mode compiles, if it finds no variant.
Variant variant_to_compile(Specialize mode);
/// What warm() builds, so that a run in this mode compiles nothing.
std::vector<Variant> variants_to_warm(Specialize mode);

}  // namespace kiln
