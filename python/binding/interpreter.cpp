#include "interpreter.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <optional>
#include <thread>

namespace kiln::python {
namespace {

using namespace std::chrono_literals;

/// Enough for a launch or a usual compile. A daemon thread must not hold up the exit for longer.
constexpr auto time_to_leave = 1s;

std::atomic<bool> closed = false;
thread_local bool closed_it = false;
/// Python's threads that are inside Kiln, and Kiln's threads that are inside Python.
std::atomic<int> visits = 0;
std::atomic<int> callbacks = 0;

bool is_shut_out() { return closed && !closed_it; }

[[noreturn]] void halt() {
  for (;;) ::pause();
}

void halt_if_python_has_ended() {
  if (is_shut_out() && Py_IsInitialized() == 0) halt();
}

template <class Take>
void take_the_gil(const Take& take) noexcept {
  halt_if_python_has_ended();
  try {
    take();
  } catch (...) {  // Python has ended during the wait, and is unwinding this thread.
    halt();
  }
}

/// Holds the GIL, in any thread.
class Locked {
 public:
  Locked() {
    take_the_gil([this] { before_ = PyGILState_Ensure(); });
  }
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;
  ~Locked() {
    halt_if_python_has_ended();
    PyGILState_Release(before_);
  }

 private:
  PyGILState_STATE before_{};
};

/// Counts for as long as it lives.
class Counted {
 public:
  explicit Counted(std::atomic<int>& count) : count_(count) { ++count_; }
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;
  ~Counted() { --count_; }

 private:
  std::atomic<int>& count_;
};

}  // namespace

Visit::Visit() {
  if (is_shut_out()) {
    PyErr_SetNone(PyExc_SystemExit);
    throw nb::python_error();
  }
  ++visits;
}

Visit::~Visit() {
  halt_if_python_has_ended();
  --visits;
}

void Unlocked::lock() const {
  take_the_gil([this] { PyEval_RestoreThread(thread_); });
}

nb::object imported(nb::handle name) {
  PyObject* module = PyDict_GetItem(PyImport_GetModuleDict(), name.ptr());
  return module != nullptr ? nb::borrow(module) : nb::none();
}

nb::object text_of(std::string_view bytes) {
  return nb::steal(PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "replace"));
}

decltype(Options::log) logger_for(nb::handle on_log) {
  return [on_log](LogLevel level, std::string_view message) {
    std::optional<Counted> counted(callbacks);
    if (is_shut_out()) return;
    // Kiln joins its own threads, so they must never be halted. One of Python's is in a Visit.
    if (PyGILState_GetThisThreadState() != nullptr) counted.reset();
    const Locked locked;
    constexpr std::array names = {"debug", "info", "warning", "error"};
    try {
      on_log(names.at(static_cast<std::size_t>(level)), text_of(message));
    } catch (nb::python_error& error) {
      error.discard_as_unraisable("kiln's on_log");
    }
  };
}

void handle_signals() {
  if (is_shut_out()) return;
  const Locked locked;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

void close_the_door() {
  closed_it = true;
  closed = true;
  const Unlocked unlocked;
  const auto deadline = std::chrono::steady_clock::now() + time_to_leave;
  while (callbacks > 0 || (visits > 0 && std::chrono::steady_clock::now() < deadline))
    std::this_thread::sleep_for(1ms);
}

void forget_visits() { visits = callbacks = 0; }

}  // namespace kiln::python
