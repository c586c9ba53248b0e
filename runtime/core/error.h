// Throwing Kiln's errors.
#pragma once

#include <kiln/error.h>
#include <spdlog/fmt/fmt.h>

#include <string>
#include <string_view>
#include <utility>

namespace kiln {

template <class... Args>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(kind, fmt::format(format, std::forward<Args>(args)...));
}

/// Refuses what the caller asked for.
template <class... Args>
[[noreturn]] void reject(fmt::format_string<Args...> format, Args&&... args) {
  fail(ErrorKind::invalid_argument, format, std::forward<Args>(args)...);
}

/// Runs `work`, and puts `place` in front of the message of any refusal.
template <class Work>
decltype(auto) at_place(std::string_view place, Work&& work) {
  try {
    return work();
  } catch (const Error& error) {
    const bool refusal =
        error.kind() == ErrorKind::invalid_argument || error.kind() == ErrorKind::limit;
    if (place.empty() || !refusal) throw;
    fail(error.kind(), "{}: {}", place, error.what());
  }
}

}  // namespace kiln
