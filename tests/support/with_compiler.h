#pragma once

#include "runtime/backends/compiler.h"
#include "runtime/core/text.h"
#include "tests/support/support.h"

namespace kiln::test {

/// Compiles for a device that need not be here. A target whose compiler is missing is skipped,
/// unless KILN_TEST_COMPILERS demands it.
class WithCompiler : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    const bool is_required =
        environment("KILN_TEST_COMPILERS").find(name_of(target().backend)) != std::string::npos;
    if (!is_required && error_of([] { find_compiler(target().backend); }) != "no error")
      GTEST_SKIP() << "its compiler is not installed";
  }

  static Target target() { return Target::parse(GetParam()); }
};

}  // namespace kiln::test
