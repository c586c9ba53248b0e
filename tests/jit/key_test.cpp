#include <set>

#include "runtime/jit/stored_form.h"
#include "tests/support/support.h"

namespace kiln::test {
namespace {

TEST(CacheKey, CoversAllThatShapesTheBinary) {
  const Source plain{.source = "text",
                     .kernels = {"k"},
                     .headers = {{"outer.h", "#include \"inner.h\""}, {"inner.h", "1"}},
                     .options = {"-DA"}};
  std::vector<Source> sources(5, plain);
  sources[1].source += " ";
  sources[2].kernels = {"k<1>"};
  sources[3].headers["inner.h"] = "2";
  sources[4].options = {"-DB"};
  std::set<std::string> digests;
  for (const Source& source : sources) {
    for (const char* target : {"sm_80", "sm_90", "host", "host64"})
      digests.insert(portable_key(source, Target::parse(target)).digest());
  }
  EXPECT_EQ(digests.size(), 20);
}

TEST(CacheKey, TellsBuildsOfACompilerApartButNotItsCopies) {
  const auto identity = [](std::string_view content) {
    const Folder folder;
    write_file(folder.path() / "libnvrtc.so.13", content);
    const Setting library("KILN_NVRTC_LIBRARY", folder.path().c_str());
    return find_compiler(Backend::cuda)->identity();
  };
  EXPECT_EQ(identity("release 13.0.48"), identity("release 13.0.48"));
  EXPECT_NE(identity("release 13.0.48"), identity("release 13.0.88"));
}

}  // namespace
}  // namespace kiln::test
