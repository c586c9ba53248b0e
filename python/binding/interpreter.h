// The GIL, and the end of the interpreter. From then on Python ends any other thread that asks for
// the GIL, by unwinding its stack, which C++ frames do not survive.
#pragma once

#include <kiln/options.h>
#include <nanobind/nanobind.h>

namespace kiln::python {

namespace nb = nanobind;

/// Marks a call from Python that may let go of the GIL or run Python's code. Once the door is
/// closed it raises SystemExit, which ends a thread quietly.
class Visit {
 public:
  Visit();
  Visit(const Visit&) = delete;
  Visit& operator=(const Visit&) = delete;
  ~Visit();
};

using Guarded = nb::call_guard<Visit>;

/// Lets other threads run.
class Unlocked {
 public:
  Unlocked() : thread_(PyEval_SaveThread()) {}
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked() { lock(); }

 private:
  friend class Relocked;
  void lock() const;

  PyThreadState* thread_;
};

/// Holds the GIL again, for part of an Unlocked's time.
class Relocked {
 public:
  explicit Relocked(const Unlocked& unlocked) { unlocked.lock(); }
  Relocked(const Relocked&) = delete;
  Relocked& operator=(const Relocked&) = delete;
  ~Relocked() { PyEval_SaveThread(); }
};

template <class Work>
auto without_gil(const Work& work) {
  const Unlocked unlocked;
  return work();
}

/// Calls `on_log` from any thread, until the door is closed. The caller keeps it alive.
decltype(Options::log) logger_for(nb::handle on_log);

/// Runs Python's handlers of any signals that have come, and throws what they raise, as Ctrl-C's
/// does. For a thread in a Visit that has let go of the GIL.
void handle_signals();

/// For the thread that ends the interpreter. No other gets in after this, and those that are inside
/// have a moment to leave. One that is later still is halted where it would come back to Python.
void close_the_door();

/// For a forked child, which has none of its parent's other threads.
void forget_visits();

/// The module of this name, or None unless the program has imported it.
nb::object imported(nb::handle name);

/// Text that need not be valid UTF-8.
nb::object text_of(std::string_view bytes);

}  // namespace kiln::python
