// Whether Kiln slows down or grows with the size of its cache, the number of shapes, or of workers.

#include <benchmark/benchmark.h>
#include <kiln/kiln.h>
#include <spdlog/fmt/fmt.h>

#include <fstream>
#include <map>
#include <random>
#include <thread>

#include "cache/disk_store.h"
#include "tools/benchmarks/stopwatch.h"

namespace kiln::benchmarks {
namespace {

using benchmark::State;

/// A store that is at its cap, so that writes pay for eviction too.
class FullStore {
 public:
  static FullStore& of(std::int64_t entries) {
    static std::map<std::int64_t, FullStore> stores;
    return stores.try_emplace(entries, entries).first->second;
  }

  explicit FullStore(std::int64_t entries)
      : entries_(entries),
        store_(folder_.path(), static_cast<std::uint64_t>(entries) * entry_bytes, [](auto) {}) {
    while (written_ < entries) write();
    settle();
  }

  /// Waits until the disk has every entry, as it has by the time that a real cache evicts one.
  static void settle() { ::sync(); }

  void write() { store_.put(key(written_++), std::string(entry_bytes - 200, 'x')); }
  bool hit() {
    return store_
        .get(key(written_ - 1 - static_cast<std::int64_t>(random_() % (entries_ * 8 / 10))))
        .has_value();
  }

 private:
  static constexpr std::uint64_t entry_bytes = 6 << 10;  // A small cubin.
  static cache::Key key(std::int64_t number) {
    return cache::Key().add("number", std::to_string(number));
  }

  std::int64_t entries_;
  std::int64_t written_ = 0;
  std::mt19937 random_;
  ScratchFolder folder_;
  cache::DiskStore store_;
};

void disk_hit(State& state) {
  FullStore& store = FullStore::of(state.range());
  while (state.KeepRunning()) {
    if (!store.hit()) state.SkipWithError("the store missed");
  }
}

void disk_write(State& state) {
  FullStore& store = FullStore::of(state.range());
  while (state.KeepRunning()) store.write();
}

/// In disk_write, the small store's entries are evicted before they ever reach the disk.
void disk_write_settled(State& state) {
  FullStore& store = FullStore::of(state.range());
  for (int writes = 0; state.KeepRunning(); ++writes) {
    store.write();
    if (writes % 500 != 0) continue;
    state.PauseTiming();
    FullStore::settle();
    state.ResumeTiming();
  }
}

double resident_mebibytes() {
  double pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * static_cast<double>(::sysconf(_SC_PAGESIZE)) / (1 << 20);
}

void ever_new_shapes(State& state) {
  const ScratchFolder folder;
  const Runtime runtime({.cache_dir = folder.path()});
  const Tensor x = runtime.tensor(std::vector<float>(1'000'000), {1'000'000});
  std::int64_t calls = 0;
  while (state.KeepRunning()) {
    Dims shape;
    for (std::int64_t rest = calls; shape.size() < 6; rest /= 10) shape.push_back(rest % 10 + 1);
    runtime.call("add", {x.view(shape), 1});
    if (++calls == 100'000) state.counters["MiB_at_100k"] = resident_mebibytes();
  }
  state.counters["MiB_at_end"] = resident_mebibytes();
  state.counters["compiled"] = static_cast<double>(runtime.stats().compiled);
}

/// Each worker gets the same number of kernels, and its start counts.
void warm_up(State& state) {
  const auto jobs = static_cast<unsigned>(state.range());
  std::string manifest;
  for (unsigned i = 1; i <= 96 * jobs; ++i)
    manifest += fmt::format(R"({{"op": "add", "inputs": [{{"dtype": "f16", "shape": [{}]}}, 1]}})"
                            "\n",
                            4096 * i);
  while (state.KeepRunning()) {
    const ScratchFolder folder;
    const WarmReport report =
        warm(manifest,
             {.targets = {"sm_90"},
              .jobs = jobs,
              .command = std::filesystem::canonical("/proc/self/exe").replace_filename("kiln")},
             {.cache_dir = folder.path(), .specialize = Specialize::exact});
    if (!report.failures.empty()) state.SkipWithError(report.failures[0].what());
    state.SetItemsProcessed(static_cast<std::int64_t>(report.compiled));
  }
}

BENCHMARK(warm_up)
    ->Arg(1)
    ->Arg(std::thread::hardware_concurrency())
    ->Iterations(1)
    ->UseRealTime()
    ->Unit(benchmark::kSecond);
BENCHMARK(ever_new_shapes)->Iterations(1'000'000)->UseRealTime()->Unit(benchmark::kMicrosecond);

void on_both_stores(benchmark::internal::Benchmark* each) {
  each->Arg(1000)->Arg(100'000)->Iterations(20'000)->UseRealTime()->Unit(benchmark::kMicrosecond);
}
BENCHMARK(disk_hit)->Apply(on_both_stores);
BENCHMARK(disk_write)->Apply(on_both_stores);
BENCHMARK(disk_write_settled)->Apply(on_both_stores);

}  // namespace
}  // namespace kiln::benchmarks

BENCHMARK_MAIN();
