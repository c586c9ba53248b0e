#include "runtime/core/parallel.h"

#include <algorithm>
#include <chrono>
#include <future>
#include <thread>
#include <vector>

namespace kiln {
namespace {

constexpr std::chrono::milliseconds time_between_reports(100);

}  // namespace

unsigned core_count() {
  static const unsigned count = std::max(std::thread::hardware_concurrency(), 1U);
  return count;
}

void work_through(std::string_view what, std::size_t count, const Parallelism& parallelism,
                  const std::function<void(Backlog&)>& work) {
  const unsigned jobs = parallelism.jobs > 0 ? parallelism.jobs : core_count();
  const std::size_t threads = std::min<std::size_t>(jobs, count);
  // This thread either reports, or takes its share of the work.
  const bool reports = parallelism.progress && count > 1;
  Backlog backlog(count);
  const auto start = std::chrono::steady_clock::now();
  const auto report = [&](bool has_ended) {
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    if (reports) parallelism.progress({what, backlog.done(), count, time.count(), has_ended});
  };

  std::vector<std::future<void>> helpers;
  // After an exception, this comes before the wait for the tasks that have begun.
  const ScopeExit end([&] {
    backlog.drop();
    report(true);
  });
  for (std::size_t i = reports ? 0 : 1; i < threads; ++i)
    helpers.push_back(std::async(std::launch::async, work, std::ref(backlog)));
  if (!reports) work(backlog);
  for (std::future<void>& helper : helpers) {
    while (helper.wait_for(time_between_reports) == std::future_status::timeout) report(false);
    helper.get();
  }
}

}  // namespace kiln
