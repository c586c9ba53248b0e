// The AMD path with no AMD GPU: the real hipRTC, and a driver that only records.

#include <dlfcn.h>
#include <fcntl.h>

#include "cache/file.h"
#include "runtime/backends/compiler.h"
#include "runtime/core/process.h"
#include "runtime/core/text.h"
#include "tests/backends/fake_hip.h"
#include "tests/support/chain.h"

namespace kiln::test {
namespace {

template <class T>
std::string bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

class FakeHip : public testing::Test {
 protected:
  void SetUp() override {
    const bool equipped =
        error_of([] { find_compiler(Backend::hip); }) == "no error" && find_program("llvm-readelf");
    if (!equipped && environment("KILN_TEST_COMPILERS").find("hip") == std::string::npos)
      GTEST_SKIP() << "it needs hipRTC and llvm-readelf";
    ASSERT_TRUE(equipped);
    record().launches.clear();
  }

  static FakeHipRecord& record() {
    return *reinterpret_cast<decltype(fake_hip_record)*>(
        ::dlsym(::dlopen(KILN_FAKE_HIP, RTLD_NOW), "fake_hip_record"))();
  }

  /// The launch's buffer, cut up as LLVM's own reading of the code object's notes says.
  static std::vector<std::string> arguments_by_notes(const FakeHipRecord::Launch& launch) {
    const Folder folder;
    write_file(folder.path() / "code", launch.code);
    const cache::File notes(folder.path() / "notes", O_WRONLY | O_CREAT);
    Process({*find_program("llvm-readelf"), "--notes", folder.path() / "code"},
            {.output = notes.descriptor()})
        .wait();

    std::vector<std::string> arguments;
    std::map<std::string, std::string> latest;
    for (const std::string& line : split(cache::read_file(notes.path()), "\n")) {
      const std::vector<std::string> words = split(line, " -:");
      if (words.size() == 2) latest[words[0]] = words[1];
      if (words.size() == 2 && words[0] == ".value_kind" && !words[1].starts_with("hidden")) {
        arguments.push_back(
            launch.arguments.substr(std::stoul(latest[".offset"]), std::stoul(latest[".size"])));
      }
    }
    EXPECT_EQ(latest[".symbol"], launch.symbol + ".kd");
    EXPECT_EQ(latest[".wavefront_size"], "64");
    return arguments;
  }

 private:
  Setting library_{"KILN_HIP_LIBRARY", KILN_FAKE_HIP};
};

TEST_F(FakeHip, AUsersArgumentsLieWhereTheNotesSay) {
  const Runtime runtime(options_for("hip"));
  EXPECT_EQ(runtime.device().target, "gfx942");
  const Tensor out = runtime.empty({DType::float64, {}});
  const std::array<short, 3> three = {3, 4, 5};
  runtime
      .compile({.source = "struct Three { short at[3]; };"
                          "template <class T> __global__ void k(char a, Three b, T* out, float c, "
                          "double d) { *out = a + b.at[1] + c + d; }",
                .kernels = {"k<double>"}})
      .function("k<double>")
      .launch({.grid = {2, 3, 4}, .block = {5, 6, 7}, .shared_bytes = 8}, 'a', three, out, 1.5F,
              2.5);
  EXPECT_THAT(record().launches.at(0).geometry, ElementsAre(2, 3, 4, 5, 6, 7, 8));
  EXPECT_THAT(
      arguments_by_notes(record().launches.at(0)),
      ElementsAre("a", bytes_of(three), bytes_of(out.data()), bytes_of(1.5F), bytes_of(2.5)));
}

TEST_F(FakeHip, AModuleAsksTheDriverAboutItsParts) {
  const Module module =
      Runtime(options_for("hip"))
          .compile({"__constant__ int table[2]; __device__ int sum;"
                    "extern \"C\" __global__ void k(int a, float b) { sum = table[a] + b; }",
                    {"k"}});
  const Function k = module.function("k");
  EXPECT_THAT(k.resources(), testing::FieldsAre(testing::Gt(0), 0, 0, 1024));
  EXPECT_THAT(k.occupancy(512), testing::FieldsAre(4, 4 * 4));
  const std::array table = {4, 5};
  module.variable("table").write(std::as_bytes(std::span(table)));
  EXPECT_THAT(module.variable("table", DType::int32).to_vector<int>(), ElementsAre(4, 5));

  k.launch({.grid = {2, 3}, .block = 64, .shared_bytes = 8, .cooperative = true}, 1, Scalar(2));
  EXPECT_TRUE(record().launches.at(0).cooperative);
  EXPECT_THAT(record().launches.at(0).geometry, ElementsAre(2, 3, 1, 64, 1, 1, 8));
  EXPECT_EQ(record().launches.at(0).arguments, bytes_of(1) + bytes_of(2.0F));
  EXPECT_THAT(error_of([&] { k.launch({.grid = 2, .cluster = 2}, 1, 2.0F); }),
              HasSubstr("gfx942 has no clusters"));
  EXPECT_THAT(error_of([&] { k.launch({.grid = 1 << 22, .block = 1024}, 1, 2.0F); }),
              HasSubstr("to (4194303, 65535, 65535)"));
}

TEST_F(FakeHip, ADriverGraphLaunchesWhatANewPlanWould) {
  const Runtime runtime(options_for("hip"));
  const Plan plan = prepare_chain(runtime);
  const Tensor indices = runtime.empty({DType::int32, {4}});
  std::vector<Tensor> memory(4);
  for (Tensor& tensor : memory) tensor = runtime.empty({DType::float32, {4}});
  const Tensor workspace = runtime.empty({DType::uint8, {1 << 16}});
  const auto launches_of = [&](const Plan& launched, std::size_t turn) {
    launched.launch({memory[turn / 3 % 2], indices, turn % 4 == 0 ? 1.5 : 2.5},
                    {memory[2 + turn % 2]}, {},
                    static_cast<std::byte*>(workspace.data()) + turn / 5 * 256);
    std::vector<std::tuple<std::string, std::array<unsigned, 7>, std::string>> all;
    for (const FakeHipRecord::Launch& launch : std::exchange(record().launches, {}))
      all.emplace_back(launch.symbol, launch.geometry, launch.arguments);
    return all;
  };
  record().graph_launches = 0;
  for (std::size_t turn = 0; turn < 10; ++turn)
    EXPECT_EQ(launches_of(plan, turn), launches_of(prepare_chain(runtime), turn)) << turn;
  EXPECT_EQ(record().graph_launches, 8);
}

TEST_F(FakeHip, AnOperatorsArgumentsLieWhereTheNotesSay) {
  const Runtime runtime(options_for("hip"));
  const Tensor x = runtime.empty({DType::int64, {1000}});
  const Tensor y = runtime.call("add", {x, 7});
  EXPECT_THAT(arguments_by_notes(record().launches.at(0)),
              ElementsAre(bytes_of(std::int64_t{1000}) + bytes_of(std::int64_t{7}) +
                          bytes_of(x.data()) + bytes_of(y.data())));
}

TEST_F(FakeHip, TwoDevicesKeepTheirWorkApartAndLeaveTheCurrentOne) {
  const Runtime first(options_for("hip:0"));
  const Runtime second(options_for("hip:1"));
  const Tensor x = second.empty({DType::int64, {1000}});
  second.call("add", {x, 7});
  EXPECT_EQ(record().device, 0);
  first.call("add", {first.empty(x.spec()), 7});
  EXPECT_EQ(record().launches.at(0).device, 1);
  EXPECT_EQ(record().launches.at(1).device, 0);
  EXPECT_THAT(error_of([&] { first.call("add", {x, 7}); }), HasSubstr("a tensor is on hip:1"));
  EXPECT_THAT(error_of([&] {
                second.call("add", {x, 7}, {}, first.create_stream());
              }),
              HasSubstr("belongs to hip:0"));
}

TEST_F(FakeHip, ACapturedCallAllocatesThroughTheDriver) {
  const Runtime runtime(options_for("hip"));
  const Stream stream = runtime.create_stream();
  const Tensor x = runtime.empty({DType::int64, {1000}});
  runtime.call("add", {x, 7}, {}, stream);
  const int alive = record().alive;
  record().capturing = true;
  const Tensor captured = runtime.call("add", {x, 7}, {}, stream);
  record().capturing = false;
  EXPECT_EQ(record().alive, alive + 1);
}

TEST_F(FakeHip, NoErrorIsLeftForTheProgramToFind) {
  const auto take_last_error =
      reinterpret_cast<int (*)()>(::dlsym(::dlopen(KILN_FAKE_HIP, RTLD_NOW), "hipGetLastError"));
  record().capturing = true;
  const Runtime runtime(options_for("hip"));
  record().capturing = false;
  EXPECT_EQ(take_last_error(), 0);
  EXPECT_THAT(error_of([&] {
                runtime.empty({DType::int64, {std::int64_t{1} << 30}});
              }),
              HasSubstr("hipErrorOutOfMemory"));
  EXPECT_EQ(take_last_error(), 0);
}

TEST_F(FakeHip, AllThatIsMadeIsReleased) {
  {
    const Stream stream = Runtime(options_for("hip")).create_stream();
    Runtime(options_for("hip")).call("add", {1, 2}, {}, stream);
    stream.record().synchronize();
    EXPECT_GT(record().alive, 0);
  }
  EXPECT_EQ(record().alive, 0);
}

}  // namespace
}  // namespace kiln::test
