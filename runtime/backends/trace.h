#pragma once

#include <string>

namespace kiln {

/// An NVTX range on this thread. It costs nothing unless a profiler has started the process.
class TraceRange {
 public:
  explicit TraceRange(const std::string& title);
  TraceRange(const TraceRange&) = delete;
  TraceRange& operator=(const TraceRange&) = delete;
  ~TraceRange();
};

}  // namespace kiln
