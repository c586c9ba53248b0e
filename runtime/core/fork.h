// What a forked child may no longer use. It has its parent's locks, but not the threads that held
// them.
#pragma once

#include "runtime/core/exit.h"

namespace kiln {

/// Remembers which process made it.
class Birth {
 public:
  Birth();
  /// Whether this process is a forked descendant of that one.
  bool inherited() const;

 private:
  unsigned forks_;
};

/// Marks a call into a vendor's compiler. In a child that was forked during one, the compiler's
/// state is torn, so this throws rather than hang. It does the same once the process is exiting.
class InsideCompiler {
 public:
  InsideCompiler();
  InsideCompiler(const InsideCompiler&) = delete;
  InsideCompiler& operator=(const InsideCompiler&) = delete;
  ~InsideCompiler();

 private:
  DelaysExit delay_;
};

/// Whether this process was forked from one that had used Kiln.
bool is_forked_child();

}  // namespace kiln
