// exit() destroys static objects, a vendor's compiler's among them, even while other threads are
// using them.
#pragma once

namespace kiln {

/// Makes exit() wait for each DelaysExit. It has effect only in the main thread.
void watch_exit();

/// Marks work that the end of the process waits for.
class DelaysExit {
 public:
  DelaysExit();
  DelaysExit(const DelaysExit&) = delete;
  DelaysExit& operator=(const DelaysExit&) = delete;
  ~DelaysExit();

  /// If so, the wait may be over, and the work must not start.
  bool too_late() const { return too_late_; }

 private:
  bool too_late_;
};

}  // namespace kiln
