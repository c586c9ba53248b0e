#include "runtime/core/parallel.h"

#include <gtest/gtest.h>

#include <latch>
#include <stdexcept>
#include <thread>
#include <vector>

namespace kiln {
namespace {

TEST(Parallel, DoesEachTaskOnceAndReportsToTheCaller) {
  std::vector<std::atomic<int>> times(1000);
  std::vector<Progress> reports;
  const auto note = [&, caller = std::this_thread::get_id()](const Progress& progress) {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    reports.push_back(progress);
  };
  work_through("tasks", times.size(), {4, note},
               [&](Backlog& backlog) { backlog.drain([&](std::size_t i) { ++times[i]; }); });
  for (const std::atomic<int>& count : times) EXPECT_EQ(count, 1);
  ASSERT_FALSE(reports.empty());
  EXPECT_EQ(reports.back().what, "tasks");
  EXPECT_EQ(reports.back().done, times.size());
  for (const Progress& report : reports) EXPECT_EQ(report.has_ended, &report == &reports.back());
}

TEST(Parallel, AReportThatThrowsStopsTheWork) {
  std::latch begun(1);
  std::latch ended(1);
  std::atomic<int> tasks = 0;
  const auto cancel = [&](const Progress& progress) {
    if (progress.has_ended) return ended.count_down();
    begun.wait();
    throw std::domain_error("cancelled");
  };
  const auto task = [&](std::size_t /*number*/) {
    if (tasks++ == 0) begun.count_down();
    ended.wait();
  };
  EXPECT_THROW(work_through("tasks", 10, {1, cancel}, [&](Backlog& all) { all.drain(task); }),
               std::domain_error);
  EXPECT_EQ(tasks, 1);
}

}  // namespace
}  // namespace kiln
