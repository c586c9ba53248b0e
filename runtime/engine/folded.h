// A computation's constants, from the choice of how to fold them to their tensors on the device.
#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "runtime/engine/planner.h"
#include "runtime/engine/stream.h"
#include "runtime/passes/fold_constants.h"

namespace kiln {

struct Folded {
  passes::Folding folding;
  /// One for each of its constants, once they have been made.
  std::vector<Operand> tensors{};
};

/// The computation as it is to be planned: with its constants' folding, and its lengths narrowed.
Computation fold(Computation computation, const Target& target);

/// The distinct kernels of its preludes. They run once, so they are the dynamic ones.
std::vector<Source> prelude_sources(const Computation& computation, const Target& target);

/// Runs preludes. Plans that fold the same tensors alike share the results. Thread-safe.
class ConstantMaker {
 public:
  ConstantMaker(Planner& planner, std::shared_ptr<detail::StreamState> stream)
      : planner_(planner), stream_(std::move(stream)) {}

  /// Gives the computation its folded tensors, and waits for them. It asks for each original once,
  /// and lets go of one that no plan reads as soon as its prelude is queued.
  void make(const Computation& computation, const std::function<Tensor(std::size_t)>& original);

 private:
  std::vector<Tensor> results_of(const ir::Program& prelude, List<Operand> originals);

  Planner& planner_;
  std::shared_ptr<detail::StreamState> stream_;
  std::mutex mutex_;
  /// The originals and then the results, by the prelude's text and its originals' handles.
  std::map<std::string, std::vector<std::weak_ptr<detail::TensorState>>> made_;
};

}  // namespace kiln
