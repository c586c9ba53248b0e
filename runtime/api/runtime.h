#pragma once

#include <kiln/runtime.h>

#include <memory>

#include "runtime/engine/folded.h"
#include "runtime/engine/planner.h"
#include "runtime/engine/stream.h"
#include "runtime/jit/binary_store.h"

namespace kiln {

struct detail::RuntimeState {
  explicit RuntimeState(const Options& given);

  /// The default stream for `{}`. Refuses a stream of another device.
  const std::shared_ptr<StreamState>& stream_for(const Stream& stream) const;

  Options options;
  Log log;
  std::shared_ptr<Driver> driver;
  std::shared_ptr<StreamState> default_stream;
  BinaryStore store;
  Planner planner;
  ConstantMaker constants{planner, default_stream};
};

/// A plan for all of its lengths, if it has any.
Plan prepare_plan(const Runtime& runtime, Computation computation);

}  // namespace kiln
