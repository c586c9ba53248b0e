// What Kiln adds to the time of NVIDIA's own calls: to launch, to compile and to load.

#include <benchmark/benchmark.h>
#include <cuda.h>
#include <kiln/kiln.h>
#include <nvrtc.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <vector>

#include "stopwatch.h"

namespace kiln::benchmarks {
namespace {

using benchmark::State;

constexpr std::int64_t small = 1024;

void check(int status) {
  if (status != 0)
    throw std::runtime_error("an NVIDIA call failed with status " + std::to_string(status));
}

/// It keeps the device's context current for the raw calls too.
const Runtime& uncached() {
  static const Runtime runtime({.device = "cuda", .cache_dir = ""});
  return runtime;
}

/// Never the same twice, so that no cache has seen the kernel.
std::int64_t fresh_length() {
  static std::int64_t length = 1 << 20;
  return length += 2048;
}

std::string compile_minimal_kernel() {
  const std::string source =
      "extern \"C\" __global__ void add(const float* a, const float* b, float* y) {"
      "  int i = blockIdx.x * blockDim.x + threadIdx.x;"
      "  if (i < " +
      std::to_string(fresh_length()) + ") y[i] = a[i] + b[i]; }";
  const std::string architecture = "-arch=" + uncached().device().target;
  const std::array options = {architecture.c_str(), "--minimal"};
  nvrtcProgram program = nullptr;
  check(nvrtcCreateProgram(&program, source.c_str(), "add.cu", 0, nullptr, nullptr));
  check(nvrtcCompileProgram(program, options.size(), options.data()));
  std::size_t size = 0;
  check(nvrtcGetCUBINSize(program, &size));
  std::string cubin(size, '\0');
  check(nvrtcGetCUBIN(program, cubin.data()));
  check(nvrtcDestroyProgram(&program));
  return cubin;
}

CUfunction load_minimal_kernel(const std::string& cubin) {
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  check(cuModuleLoadData(&module, cubin.data()));
  check(cuModuleGetFunction(&function, module, "add"));
  return function;
}

Plan prepare_fresh_add(const Runtime& runtime, std::int64_t length) {
  const TensorSpec spec{DType::float16, {length}};
  return runtime.prepare("add", {spec, spec});
}

/// The CPU's time for one launch, in bursts short enough that the GPU's queue never fills.
template <class Launch>
void time_launches(State& state, Launch launch) {
  constexpr int burst = 200;
  launch();
  while (state.KeepRunning()) {
    uncached().default_stream().synchronize();
    state.SetIterationTime(seconds_for([&] {
                             for (int i = 0; i < burst; ++i) launch();
                           }) /
                           burst);
  }
}

struct Operands {
  Tensor a = uncached().empty({DType::float32, {small}});
  Tensor b = uncached().empty({DType::float32, {small}});
  Tensor y = uncached().empty({DType::float32, {small}});
};

void launch_raw(State& state) {
  const Operands x;
  static auto* const function = load_minimal_kernel(compile_minimal_kernel());
  std::array addresses = {x.a.data(), x.b.data(), x.y.data()};
  std::array<void*, 3> arguments = {addresses.data(), &addresses[1], &addresses[2]};
  time_launches(state, [&] {
    check(cuLaunchKernel(function, 1, 1, 1, 256, 1, 1, 0, nullptr, arguments.data(), nullptr));
  });
}

void launch_prepared(State& state) {
  const Operands x;
  const Plan plan = uncached().prepare("add", {x.a.spec(), x.b.spec()});
  time_launches(state, [&] { plan.launch({x.a, x.b}, {x.y}); });
}

void launch_users_operator(State& state) {
  define(R"json({"name": "bench.add", "kernel": "add<{T}>",
      "source": "template <class T> __global__ void add(T* y, const T* a, const T* b, int n) { int i = blockIdx.x * blockDim.x + threadIdx.x; if (i < n) y[i] = T(a[i] + b[i]); }",
      "inputs": [{"name": "a", "dtype": "T", "shape": ["n"]}, {"name": "b", "dtype": "T", "shape": ["n"]}],
      "outputs": [{"name": "y", "dtype": "T", "shape": ["n"]}],
      "grid": "ceil_div(n, 256)", "block": 256, "arguments": ["y", "a", "b", "n"]})json");
  const Operands x;
  const Plan plan = uncached().prepare("bench.add", {x.a.spec(), x.b.spec()});
  time_launches(state, [&] { plan.launch({x.a, x.b}, {x.y}); });
}

void call_by_name_into(State& state) {
  const Operands x;
  time_launches(state, [&] { uncached().call_into("add", {x.a, x.b}, {x.y}); });
}

void call_by_name_allocating(State& state) {
  const Operands x;
  time_launches(state, [&] { uncached().call("add", {x.a, x.b}); });
}

void compile_raw(State& state) {
  compile_minimal_kernel();
  while (state.KeepRunning()) state.SetIterationTime(seconds_for(compile_minimal_kernel));
}

void compile_add(State& state) {
  prepare_fresh_add(uncached(), fresh_length());
  while (state.KeepRunning())
    state.SetIterationTime(seconds_for([] { prepare_fresh_add(uncached(), fresh_length()); }));
}

/// Each operator that needs only its inputs, in float16 where it takes that.
void compile_operators(State& state) {
  prepare_fresh_add(uncached(), fresh_length());
  std::vector<std::pair<double, std::string>> times;
  while (state.KeepRunning()) {
    for (const auto& op : nlohmann::json::parse(describe_operators())) {
      const bool takes_halves = std::ranges::count(op["dtypes"], "float16") > 0;
      const std::vector<OperandSpec> inputs(
          op["inputs"].size(),
          TensorSpec{takes_halves ? DType::float16 : DType::int32, {fresh_length()}});
      const std::string name = op["name"];
      try {
        times.emplace_back(seconds_for([&] { uncached().prepare(name, inputs); }), name);
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::invalid_argument) throw;
      }
    }
    std::ranges::sort(times);
    state.SetIterationTime(times[times.size() / 2].first);
  }
  state.SetLabel("median of " + std::to_string(times.size()) + "; worst: " + times.back().second);
  state.counters["worst_ms"] = 1e3 * times.back().first;
}

void load_raw(State& state) {
  while (state.KeepRunning()) {
    const std::string cubin = compile_minimal_kernel();
    state.SetIterationTime(seconds_for([&] { load_minimal_kernel(cubin); }));
  }
}

void load_from_disk_cache(State& state) {
  const ScratchFolder folder;
  const Runtime reader({.device = "cuda", .cache_dir = folder.path()});
  const Runtime writer({.device = "cuda", .cache_dir = folder.path()});
  prepare_fresh_add(reader, fresh_length());
  while (state.KeepRunning()) {
    const std::int64_t length = fresh_length();
    prepare_fresh_add(writer, length);
    state.SetIterationTime(seconds_for([&] { prepare_fresh_add(reader, length); }));
  }
  if (reader.stats().compiled != 1) state.SkipWithError("the disk cache missed");
}

}  // namespace
}  // namespace kiln::benchmarks

int main(int count, char** arguments) {
  using namespace kiln::benchmarks;
  ::setenv("CUDA_CACHE_DISABLE", "1", 1);  // NVRTC's own cache would halve the time of a compile.
  benchmark::Initialize(&count, arguments);
  uncached().default_stream().synchronize();
  const auto add = [](const char* name, void (*body)(State&), int iterations, int repetitions,
                      benchmark::TimeUnit unit) {
    // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the library owns what it registers.
    benchmark::RegisterBenchmark(name, body)
        ->UseManualTime()
        ->Iterations(iterations)
        ->Repetitions(repetitions)
        ->ReportAggregatesOnly()
        ->Unit(unit);
  };
  add("launch/raw", launch_raw, 20, 31, benchmark::kMicrosecond);
  add("launch/prepared", launch_prepared, 20, 31, benchmark::kMicrosecond);
  add("launch/users_operator", launch_users_operator, 20, 31, benchmark::kMicrosecond);
  add("launch/by_name_into", call_by_name_into, 20, 31, benchmark::kMicrosecond);
  add("launch/by_name_allocating", call_by_name_allocating, 20, 31, benchmark::kMicrosecond);
  add("compile/raw", compile_raw, 2, 9, benchmark::kMillisecond);
  add("compile/add", compile_add, 2, 9, benchmark::kMillisecond);
  add("compile/operators", compile_operators, 1, 1, benchmark::kMillisecond);
  add("load/raw", load_raw, 4, 9, benchmark::kMicrosecond);
  add("load/disk_cache", load_from_disk_cache, 4, 9, benchmark::kMicrosecond);
  benchmark::RunSpecifiedBenchmarks();
}
