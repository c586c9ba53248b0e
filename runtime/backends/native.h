// The drivers' own handles.
#pragma once

#include <atomic>
#include <cstdint>

namespace kiln {

/// Null is the default stream.
using NativeStream = struct OpaqueStream*;
using NativeEvent = struct OpaqueEvent*;
using NativeModule = struct OpaqueModule*;
using NativeFunction = struct OpaqueFunction*;

/// Handles that both vendors reserve: another name of the default stream, and one that names a
/// different stream in each thread. The default stream's work waits for that of every such stream.
constexpr std::uintptr_t legacy_stream = 1;
constexpr std::uintptr_t per_thread_stream = 2;

/// Equal only for one stream, which is not so of handles. It is never 0.
using StreamId = std::uintptr_t;

/// Of the stream that a handle names in this thread.
inline StreamId id_of(NativeStream stream) {
  const auto handle = reinterpret_cast<std::uintptr_t>(stream);
  if (handle != per_thread_stream) return handle == 0 ? legacy_stream : handle;
  // Odd, so that no stream has it as its address.
  static std::atomic<StreamId> next = 3;
  thread_local const StreamId own = next.fetch_add(2);
  return own;
}

}  // namespace kiln
