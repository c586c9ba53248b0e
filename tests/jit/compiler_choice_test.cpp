#include <algorithm>

#include "runtime/backends/loader.h"
#include "runtime/core/options.h"
#include "runtime/jit/binary_store.h"
#include "tests/support/support.h"

namespace kiln::test {
namespace {

TEST(CompilerChoice, AnNvrtcThatIsTooNewForTheDriverIsRefusedWithTheReason) {
  const Folder folder;
  const std::string driver = folder.path() / "driver.so";
  write_file(folder.path() / "libnvrtc.so.13", "never loaded");
  write_file(folder.path() / "driver.cpp",
             "extern \"C\" int cuDriverGetVersion(int* number) { *number = 12040; return 0; }");
  ASSERT_FALSE(
      Process({find_program("c++").value(), "-shared", "-fPIC", "driver.cpp", "-o", driver}, {},
              folder.path())
          .wait());
  const Setting nvrtc("KILN_NVRTC_LIBRARY", folder.path().c_str());
  const Setting cuda("KILN_CUDA_LIBRARY", driver.c_str());

  const Options options = resolve(options_for("host"));
  BinaryStore store(options, Log(options), BinaryStore::For::this_machine);
  EXPECT_THAT(error_of([&] { store.obtain({.kernels = {"k"}}, Target::parse("sm_90")); }),
              HasSubstr("needs driver 580, and this driver is for CUDA 12.4"));
}

TEST(Loader, ListsItsFoldersAndItsCache) {
  const std::filesystem::path libc = loader::loaded_by_program("libc").at(0);
  const auto is_libc = [&](const std::filesystem::path& file) {
    return exists(file) && equivalent(file, libc);
  };
  EXPECT_TRUE(std::ranges::any_of(
      loader::folders(), [&](const auto& folder) { return is_libc(folder / "libc.so.6"); }));
  if (!std::filesystem::exists("/sbin/ldconfig")) GTEST_SKIP() << "there is no ldconfig";
  EXPECT_TRUE(std::ranges::any_of(loader::cached({"libc.so.6"}), is_libc));
}

}  // namespace
}  // namespace kiln::test
