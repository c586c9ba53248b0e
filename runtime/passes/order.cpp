#include "runtime/passes/order.h"

#include <algorithm>
#include <numeric>

namespace kiln::passes {
namespace {

using Order = std::vector<std::size_t>;

Order as_given(const Schedule& schedule) {
  Order order(schedule.steps.size());
  std::iota(order.begin(), order.end(), 0);
  return order;
}

std::vector<Lifetime> lifetimes_in(const Schedule& schedule, const Order& order) {
  std::vector<Lifetime> lifetimes(schedule.temporaries.size());
  for (std::size_t time = 0; time < order.size(); ++time) {
    const Step& step = schedule.steps[order[time]];
    for (const auto* buffers : {&step.reads, &step.writes}) {
      for (const std::size_t buffer : *buffers) {
        if (buffer < schedule.first_temporary) continue;
        Lifetime& lifetime = lifetimes[buffer - schedule.first_temporary];
        lifetime = {std::min(lifetime.first, time), time};
      }
    }
  }
  return lifetimes;
}

std::int64_t peak_bytes(const Schedule& schedule, const Order& order) {
  const std::vector<Lifetime> lifetimes = lifetimes_in(schedule, order);
  Dims changes(order.size() + 1);
  for (std::size_t i = 0; i < lifetimes.size(); ++i) {
    if (lifetimes[i].first > lifetimes[i].last) continue;
    changes[lifetimes[i].first] += schedule.temporaries[i];
    changes[lifetimes[i].last + 1] -= schedule.temporaries[i];
  }
  std::partial_sum(changes.begin(), changes.end(), changes.begin());
  return std::ranges::max(changes);
}

/// Depth first from the steps that nothing needs. Of a step's needs, the one with the longest past
/// goes first, since the others would only wait for it.
class JustInTime {
 public:
  explicit JustInTime(const Schedule& schedule)
      : schedule_(schedule), steps_(schedule.steps.size()) {
    // Several steps may write parts of one buffer. They keep their order, and a reader waits for
    // those before it.
    std::vector<std::size_t> last_writer(schedule.first_temporary + schedule.temporaries.size(),
                                         SIZE_MAX);
    std::vector<Order> readers(last_writer.size());
    for (std::size_t i = 0; i < steps_.size(); ++i) {
      const Step& step = schedule.steps[i];
      for (const std::size_t buffer : step.overwrites) {
        for (const std::size_t reader : std::exchange(readers[buffer], {})) add_need(i, reader);
      }
      for (const std::size_t buffer : step.reads) readers[buffer].push_back(i);
      for (const auto* buffers : {&step.reads, &step.writes}) {
        for (const std::size_t buffer : *buffers) {
          if (last_writer[buffer] != SIZE_MAX) add_need(i, last_writer[buffer]);
        }
      }
      for (const std::size_t buffer : step.writes) last_writer[buffer] = i;
      std::ranges::stable_sort(steps_[i].needs, {},
                               [&](std::size_t need) { return steps_[need].depth; });
    }
  }

  Order run() && {
    for (std::size_t i = 0; i < steps_.size(); ++i) {
      if (steps_[i].needed_by.empty()) visit(i);
    }
    return std::move(order_);
  }

 private:
  struct Node {
    std::vector<std::size_t> needs;
    std::vector<std::size_t> needed_by;
    /// How many of its needs are not yet in the order.
    std::size_t waiting = 0;
    std::size_t depth = 0;
    bool done = false;
  };

  void add_need(std::size_t step, std::size_t need) {
    steps_[step].needs.push_back(need);
    ++steps_[step].waiting;
    steps_[step].depth = std::max(steps_[step].depth, steps_[need].depth + 1);
    steps_[need].needed_by.push_back(step);
  }

  void visit(std::size_t root) {
    for (Order path = {root}; !path.empty();) {
      Node& node = steps_[path.back()];
      if (!node.needs.empty()) {
        path.push_back(node.needs.back());
        node.needs.pop_back();
        continue;
      }
      const std::size_t step = path.back();
      path.pop_back();
      if (std::exchange(node.done, true)) continue;
      order_.push_back(step);
      // A step that leaves no temporary behind can only free memory, so it comes as soon as it can.
      for (const std::size_t next : node.needed_by) {
        if (--steps_[next].waiting == 0 && leaves_no_temporary(next)) path.push_back(next);
      }
    }
  }

  bool leaves_no_temporary(std::size_t step) const {
    return steps_[step].needed_by.empty() ||
           std::ranges::max(schedule_.steps[step].writes) < schedule_.first_temporary;
  }

  const Schedule& schedule_;
  std::vector<Node> steps_;
  Order order_;
};

}  // namespace

std::vector<Lifetime> lifetimes_of(const Schedule& schedule) {
  return lifetimes_in(schedule, as_given(schedule));
}

Schedule order(Schedule schedule) {
  const Order order = JustInTime(schedule).run();
  if (peak_bytes(schedule, order) >= peak_bytes(schedule, as_given(schedule))) return schedule;
  std::vector<Step> steps;
  steps.reserve(order.size());
  for (const std::size_t step : order) steps.push_back(std::move(schedule.steps[step]));
  schedule.steps = std::move(steps);
  return schedule;
}

}  // namespace kiln::passes
