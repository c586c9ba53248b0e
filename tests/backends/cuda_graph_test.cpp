// Plans of many kernels, as driver graphs and with dependent launch.

#include <thread>

#include "tests/backends/cuda_fixture.h"
#include "tests/support/chain.h"

namespace kiln::test {
namespace {

class DriverGraphs : public Cuda {
 protected:
  /// The operands of prepare_chain(), and a workspace.
  struct Chain {
    explicit Chain(const Runtime& runtime, std::int64_t size = 4)
        : x(runtime.empty({DType::float32, {size}})),
          y(runtime.empty(x.spec())),
          indices(runtime.empty({DType::int32, {size}})),
          workspace(runtime.empty({DType::uint8, {1 << 16}})) {}

    void launch(const Plan& plan, int times = 1, const Stream& stream = {}) const {
      for (int i = 0; i < times; ++i)
        plan.launch({x, indices, number}, {y}, stream, workspace.data());
    }

    Tensor x, y, indices, workspace;
    double number = 1;
  };

  /// A letter for each kernel that the work queues: `p` for a plain launch and `d` for a dependent
  /// one, in capitals if it comes from a graph.
  std::string kernels_of(const std::function<void()>& work) const {
    record().kernels.clear();
    work();
    std::string letters;
    for (const auto& [dependent, from_graph] : record().kernels)
      letters += (from_graph ? "PD" : "pd")[dependent ? 1 : 0];
    return letters;
  }
};

INSTANTIATE_TEST_SUITE_P(, DriverGraphs, testing::Values("stand_in"),
                         [](const auto& each) { return each.param; });

TEST_P(DriverGraphs, TheThirdLaunchBuildsOne) {
  const Runtime runtime(options_for("cuda"));
  const Plan plan = prepare_chain(runtime);
  const Chain chain(runtime);
  EXPECT_EQ(kernels_of([&] { chain.launch(plan, 2); }), "pddddpdddd");
  EXPECT_EQ(record().instantiated, 0);
  EXPECT_EQ(kernels_of([&] { chain.launch(plan, 2); }), "PDDDDPDDDD");
  EXPECT_EQ(record().instantiated, 1);
  EXPECT_EQ(record().updates, 0);
}

TEST_P(DriverGraphs, OnlyTheKernelsWhoseArgumentsChangeAreUpdated) {
  const Runtime runtime(options_for("cuda"));
  const Plan plan = prepare_chain(runtime);
  Chain chain(runtime);
  const Chain other(runtime);
  chain.launch(plan, 3);
  const auto updates = [&] { return chain.launch(plan, 2), std::exchange(record().updates, 0); };
  chain.x = other.x;
  EXPECT_EQ(updates(), 1);
  chain.y = other.y;
  EXPECT_EQ(updates(), 1);
  chain.number = 2;
  EXPECT_EQ(updates(), 1);
  chain.workspace = other.workspace;
  EXPECT_EQ(updates(), 5);
  EXPECT_EQ(record().instantiated, 1);
}

TEST_P(DriverGraphs, ACaptureGetsTheKernelsThemselves) {
  const Runtime runtime(options_for("cuda"));
  const Plan plan = prepare_chain(runtime);
  const Chain chain(runtime);
  const Stream stream = runtime.create_stream();
  chain.launch(plan, 3, stream);
  EXPECT_EQ(kernels_of([&] { capture(stream.native(), [&] { chain.launch(plan, 1, stream); }); }),
            "pdddd");
}

TEST_P(DriverGraphs, OneComesAndGoesDuringAnotherStreamsCapture) {
  const Runtime runtime(options_for("cuda"));
  Plan plan = prepare_chain(runtime);
  const Chain chain(runtime);
  const Stream stream = runtime.create_stream();
  capture(new_stream().get(), [&] {
    chain.launch(plan, 3, stream);
    EXPECT_EQ(record().graphs, 1);
    plan = {};
    EXPECT_EQ(record().graphs, 0);
  });
}

TEST_P(DriverGraphs, EachStreamHasItsOwnUpToABound) {
  const Runtime runtime(options_for("cuda"));
  const Plan plan = prepare_chain(runtime);
  const Chain chain(runtime);
  std::vector<Stream> streams(12);
  for (Stream& stream : streams) chain.launch(plan, 3, stream = runtime.create_stream());
  EXPECT_EQ(record().graphs, 8);
  EXPECT_EQ(kernels_of([&] { chain.launch(plan, 1, streams.back()); }), "pdddd");
  // It takes over from a stream that has long been idle.
  chain.launch(plan, 300, streams.back());
  EXPECT_EQ(kernels_of([&] { chain.launch(plan, 1, streams.back()); }), "PDDDD");
  EXPECT_EQ(record().graphs, 8);
}

TEST_P(DriverGraphs, AThreadThatFindsOneInUseDoesNotWait) {
  const Runtime runtime(options_for("cuda"));
  const Plan plan = prepare_chain(runtime);
  const Chain chain(runtime);
  chain.launch(plan, 3);
  record().on_graph_launch = [&] { std::jthread([&] { chain.launch(plan); }).join(); };
  EXPECT_EQ(kernels_of([&] { chain.launch(plan); }), "pddddPDDDD");
  record().on_graph_launch = {};
}

TEST_P(DriverGraphs, ThreadsLaunchAtOnceOnStreamsThatTheyShare) {
  const Runtime runtime(options_for("cuda"));
  const Plan plan = prepare_chain(runtime);
  const std::array streams = {runtime.create_stream(), runtime.create_stream()};
  const std::string kernels = kernels_of([&] {
    std::vector<std::jthread> threads(4);
    for (std::size_t i = 0; i < threads.size(); ++i)
      threads[i] = std::jthread([&, i] { Chain(runtime).launch(plan, 50, streams.at(i % 2)); });
  });
  EXPECT_EQ(kernels.size(), 4 * 50 * 5);
  EXPECT_EQ(record().graphs, 2);
}

TEST_P(DriverGraphs, ARangeKeepsThoseOfItsLatestLengths) {
  const Runtime runtime(options_for("cuda"));
  const Graph graph;
  const Plan plan = prepare_chain(runtime, graph, graph.length("n", 2, 41));
  for (std::int64_t n = 2; n <= 41; ++n) Chain(runtime, n).launch(plan, 3);
  EXPECT_EQ(record().instantiated, 40);
  EXPECT_EQ(record().graphs, 32);
}

TEST_P(DriverGraphs, ADriverThatRefusesOneIsAskedOnce) {
  record().refuses_graphs = true;
  const Runtime runtime(options_for("cuda"));
  const Plan plan = prepare_chain(runtime);
  EXPECT_EQ(kernels_of([&] { Chain(runtime).launch(plan, 8); }).size(), 8 * 5);
  EXPECT_EQ(record().instantiated, 1);
}

TEST_P(DriverGraphs, AnOldDriverLaunchesEachKernel) {
  const Setting old("KILN_CUDA_LIBRARY", KILN_OLD_CUDA);
  const Runtime runtime(options_for("cuda"));
  EXPECT_EQ(error_of([&] { Chain(runtime).launch(prepare_chain(runtime), 4); }), "no error");
}

TEST_P(DriverGraphs, ATargetWithNoDependentLaunchHasPlainEdges) {
  const Setting ampere("KILN_FAKE_CUDA_CAPABILITY", "80");
  const Runtime runtime(options_for("cuda"));
  EXPECT_EQ(kernels_of([&] { Chain(runtime).launch(prepare_chain(runtime), 3); }),
            "ppppppppppPPPPP");
}

TEST_P(DriverGraphs, AUsersKernelGetsAPlainEdge) {
  const Folder folder;
  write_file(folder.path() / "twice.cu",
             "__global__ void twice(const float* x, float* y) { *y = 2 * *x; }");
  define(R"({"name": "test.twice", "file": "twice.cu", "kernel": "twice",
             "inputs": [{"name": "x", "dtype": "float32", "shape": ["n"]}],
             "outputs": [{"name": "y", "dtype": "float32", "shape": ["n"]}],
             "grid": 1, "block": 1, "arguments": ["x", "y"]})",
         folder.path());
  const Runtime runtime(options_for("cuda"));
  const Graph graph;
  Node x = graph.input(TensorSpec{DType::float32, {4}});
  const Node indices = graph.input(TensorSpec{DType::int32, {4}});
  x = graph.call("gather", {graph.call("gather", {x, indices}), indices});
  x = graph.call("add", {graph.call("test.twice", {x}), graph.input(Scalar(0.0))});
  EXPECT_EQ(kernels_of([&] { Chain(runtime).launch(runtime.prepare(graph, {x}), 3); }),
            "pdpdpdpdPDPD");
}

TEST_P(DriverGraphs, ACopyThatIsNeededOnlySometimesIsNeverLost) {
  const Runtime runtime(options_for("cuda"));
  const Graph graph;
  const Node cache = graph.input(TensorSpec{DType::float32, {8}});
  const Node indices = graph.input(TensorSpec{DType::int32, {4}});
  Node update = graph.input(TensorSpec{DType::float32, {4}});
  for (int i = 0; i < 4; ++i) update = graph.call("gather", {update, indices});
  const Plan plan = runtime.prepare(graph, {graph.call("update_slice", {cache, update, 2})});
  const Chain chain(runtime);
  const Chain caches(runtime, 8);
  const auto into = [&](const Tensor& output) {
    return kernels_of([&] { plan.launch({caches.x, chain.indices, chain.x}, {output}); });
  };
  into(caches.x), into(caches.x);
  EXPECT_EQ(into(caches.x), "PDDD");
  EXPECT_EQ(into(caches.y), "pdddd");
  EXPECT_EQ(into(caches.x), "PDDD");
  into(caches.y), into(caches.y);
  EXPECT_EQ(into(caches.y), "PDDDD");
}

}  // namespace
}  // namespace kiln::test
