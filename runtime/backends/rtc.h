// What NVRTC and hipRTC share: the same calls under different names.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "runtime/backends/translation_unit.h"

namespace kiln {

using NativeProgram = struct OpaqueProgram*;

/// X(our name, NVRTC's, hipRTC's, parameter types...). Each returns a status, 0 for success.
#define KILN_RTC_FUNCTIONS(X)                                                                   \
  X(create, nvrtcCreateProgram, hiprtcCreateProgram, NativeProgram*, const char*, const char*,  \
    int, const char* const*, const char* const*)                                                \
  X(destroy, nvrtcDestroyProgram, hiprtcDestroyProgram, NativeProgram*)                         \
  X(add_name, nvrtcAddNameExpression, hiprtcAddNameExpression, NativeProgram, const char*)      \
  X(compile, nvrtcCompileProgram, hiprtcCompileProgram, NativeProgram, int, const char* const*) \
  X(lowered_name, nvrtcGetLoweredName, hiprtcGetLoweredName, NativeProgram, const char*,        \
    const char**)                                                                               \
  X(log_size, nvrtcGetProgramLogSize, hiprtcGetProgramLogSize, NativeProgram, std::size_t*)     \
  X(log, nvrtcGetProgramLog, hiprtcGetProgramLog, NativeProgram, char*)                         \
  X(code_size, nvrtcGetCUBINSize, hiprtcGetCodeSize, NativeProgram, std::size_t*)               \
  X(code, nvrtcGetCUBIN, hiprtcGetCode, NativeProgram, char*)

struct RtcApi {
#define KILN_DECLARE(name, cuda, hip, ...) \
  int (*name)(__VA_ARGS__) = nullptr;  // NOLINT(bugprone-macro-parentheses)
  KILN_RTC_FUNCTIONS(KILN_DECLARE)
#undef KILN_DECLARE
  const char* (*error_string)(int) = nullptr;
  std::string_view title;
  /// The file name that the compiler's messages give the source.
  const char* source_name = nullptr;
};

/// One compilation.
class RtcProgram {
 public:
  RtcProgram(const RtcApi& api, const TranslationUnit& unit);
  RtcProgram(const RtcProgram&) = delete;
  RtcProgram& operator=(const RtcProgram&) = delete;
  ~RtcProgram() { api_.destroy(&program_); }

  /// Compiles with these options, then the unit's own. The kernels' parameters are left empty.
  Binary compile(std::vector<std::string> options, const Target& target);

  /// One of the program's products, which the compilers give as a size and then as bytes.
  std::string fetch(int (*size_of)(NativeProgram, std::size_t*),
                    int (*copy)(NativeProgram, char*)) const;

 private:
  void check(int status) const;

  const RtcApi& api_;
  const TranslationUnit& unit_;
  NativeProgram program_ = nullptr;
};

}  // namespace kiln
