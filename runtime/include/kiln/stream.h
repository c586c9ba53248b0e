#pragma once

#include <kiln/export.h>
#include <kiln/handle.h>

namespace kiln {

namespace detail {
struct EventState;
struct StreamState;
}  // namespace detail

/// A point in a stream's work.
class KILN_API Event : public detail::Handle<detail::EventState> {
 public:
  void synchronize() const;
  /// The device's time from `earlier` to this event. Waits for both.
  double milliseconds_since(const Event& earlier) const;
};

/// A queue of work that runs in order. As an argument, `{}` means the device's default stream.
class KILN_API Stream : public detail::Handle<detail::StreamState> {
 public:
  /// Waits for the work queued so far, and throws any error that it met.
  void synchronize() const;
  /// Throws an error that its finished work has met, such as an index out of range. It does not
  /// wait, so it suits a program that synchronizes by other means.
  void check() const;
  Event record() const;
  /// Holds this stream's later work back until `event` has happened.
  void wait(const Event& event) const;
  /// The `CUstream` or `hipStream_t`.
  void* native() const noexcept;
};

}  // namespace kiln
