#include "runtime/core/fork.h"

#include <sys/wait.h>

#include "tests/support/held_compiler.h"

namespace kiln::test {
namespace {

/// Starts `check` in a forked child. The result waits for it, and says whether it held.
std::function<bool()> in_child(const std::function<bool()>& check) {
  const pid_t child = ::fork();
  if (child == 0) {
    ::alarm(120);
    ::_exit(check() ? 0 : 1);
  }
  return [child] {
    int status = -1;
    ::waitpid(child, &status, 0);
    return status == 0;
  };
}

bool fails_with(std::string_view cause, const std::function<void()>& work) {
  return error_of(work).find(cause) != std::string::npos;
}

TEST(Fork, DuringACompileLeavesNoHangAndNoLock) {
  const Folder cache;
  const HeldCompiler compiler;
  const Options options{
      .device = "host", .cache_dir = cache.path(), .specialize = Specialize::exact};
  std::optional<Runtime> parent(options);
  compiler.hold();
  std::future<Plan> compiling = parent->prepare_async("add", {1, 2});
  compiler.await_a_compile();
  const auto child_succeeded = in_child([&] {
    if (!fails_with("made before a fork", [&] { parent->call("add", {1, 2}); })) return false;
    parent.reset();
    const Runtime own(options);
    return own.call("add", {1, 2}).to_vector<std::int64_t>()[0] == 3 && own.stats().compiled == 0;
  });
  compiler.release();
  EXPECT_TRUE(compiling.get());
  EXPECT_TRUE(child_succeeded());
  EXPECT_THAT(cache.files(".kiln-lock"), testing::IsEmpty());
}

TEST(Fork, DuringAVendorsCompileIsAnErrorInTheChild) {
  const auto child_is_refused = [] {
    return in_child(
        [] { return fails_with("forked while its parent", [] { InsideCompiler(); }); })();
  };
  EXPECT_FALSE(child_is_refused());
  const InsideCompiler compiling;
  EXPECT_TRUE(child_is_refused());
}

TEST(Fork, OfACudaProcessIsAClearError) {
  if (error_of([] { Runtime(options_for("cuda")); }) != "no error")
    GTEST_SKIP() << "there is no cuda device";
  EXPECT_TRUE(in_child([] {
    return fails_with("child of a fork", [] { Runtime(options_for("cuda")).call("add", {1, 2}); });
  })());
}

}  // namespace
}  // namespace kiln::test
