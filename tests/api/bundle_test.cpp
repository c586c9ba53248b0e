#include "cache/bundle.h"

#include "cache/file.h"
#include "tests/support/support.h"

namespace kiln::test {
namespace {

/// Its header is in Latin-1, which JSON cannot hold as text.
Source own_source() {
  return {
      .source =
          "#include \"n.h\"\ntemplate <int M> __global__ void k(int* out) { *out = M * N * L; }",
      .kernels = {"k<2>"},
      .headers = {{"n.h", "// caf\xe9\nconstexpr int N = 3;"}},
      .options = {"-DL=7"}};
}

int run_own_kernel(const Runtime& runtime) {
  const Tensor out = runtime.empty({DType::int32, {}});
  runtime.compile(own_source()).function("k<2>").launch({}, out);
  return runtime.call("negative", {out}).to_vector<int>()[0];
}

class Bundles : public testing::Test {
 protected:
  std::string make_bundle(const std::filesystem::path& command) const {
    Options options = options_for("host");
    options.record = folder.path() / "record";
    run_own_kernel(Runtime(options));
    const WarmReport report =
        warm(cache::read_file(*options.record),
             {.bundle = folder.path() / "bundle", .jobs = 2, .command = command},
             {.device = "host", .cache_dir = ""});
    EXPECT_EQ(report.compiled, 3);
    return cache::read_file(folder.path() / "bundle");
  }

  Folder folder;
};

TEST_F(Bundles, ServeFromMemoryWhetherMadeOnThreadsOrByWorkers) {
  const std::string bytes = make_bundle("");
  EXPECT_EQ(make_bundle(std::filesystem::canonical("/proc/self/exe").replace_filename("kiln")),
            bytes);
  const Setting no_compiler("KILN_HOST_COMPILER", "none");
  EXPECT_EQ(run_own_kernel(Runtime({.device = "host", .cache_dir = "", .bundle_bytes = bytes})),
            -42);
}

TEST_F(Bundles, ServeAPreparedRequestWithOtherNumbersThanItsAttentionWasWrittenWith) {
  constexpr std::string_view text = R"({"inputs": {"x": [[1.0], [2.0]]}, "ops": [
      {"op": "matmul", "inputs": ["x", "x"], "attrs": {"transpose_b": true}, "outputs": ["p"]},
      {"op": "multiply", "inputs": ["p", 1.0], "outputs": ["s"]},
      {"op": "softmax", "inputs": ["s"], "outputs": ["w"]},
      {"op": "matmul", "inputs": ["w", "x"], "outputs": ["y"]}]})";
  Options options = options_for("host");
  options.specialize = Specialize::exact;
  warm(text, {.bundle = folder.path() / "bundle"}, options);
  const Runtime runtime(
      {.device = "host", .cache_dir = "", .bundle = folder.path() / "bundle", .no_compile = true});
  PreparedRequest request = prepare_request(runtime, text);
  request.inputs[1] = Scalar(0.0);
  request.plan.launch(request.inputs, request.outputs);
  EXPECT_THAT(request.outputs[0].to_vector<float>(), ElementsAre(1.5, 1.5));
}

TEST_F(Bundles, OneFromOtherTemplatesSaysSoOnOpening) {
  const std::string bytes =
      cache::Bundle{cache::Key().add("version", "0.0.9").add("templates", "older"), {}}.encode();
  std::string heard;
  const Runtime runtime({.device = "host",
                         .cache_dir = "",
                         .bundle_bytes = bytes,
                         .log = [&](LogLevel /*level*/, std::string_view text) { heard += text; }});
  EXPECT_THAT(heard, HasSubstr("made by Kiln 0.0.9, whose kernel templates have changed"));
}

}  // namespace
}  // namespace kiln::test
