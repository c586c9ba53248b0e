#pragma once

#include <kiln/export.h>

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace kiln {

enum class ErrorKind {
  invalid_argument,  ///< The call or request is wrong.
  limit,             ///< It passes one of Kiln's stated limits.
  unavailable,       ///< A device, driver, compiler or stored kernel is missing or unusable.
  compile,           ///< The compiler refused the source. The exception is a CompileError.
  device,            ///< The driver or a running kernel failed.
  io,                ///< A file could not be written.
  internal,          ///< A fault in Kiln.
};

KILN_API std::string_view name_of(ErrorKind kind);

/// What Kiln throws. The message names the cause.
class KILN_API Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  ErrorKind kind() const noexcept { return kind_; }

 private:
  ErrorKind kind_;
};

class KILN_API CompileError : public Error {
 public:
  CompileError(const std::string& summary, std::string log)
      : Error(ErrorKind::compile, summary + ":\n" + log), log_(std::move(log)) {}
  /// The compiler's own output, which also ends the message.
  const std::string& log() const noexcept { return log_; }

 private:
  std::string log_;
};

}  // namespace kiln
