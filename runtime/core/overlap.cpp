#include "runtime/core/overlap.h"

#include <algorithm>
#include <numeric>
#include <span>

#include "runtime/core/layout.h"

namespace kiln {
namespace {

/// About a millisecond's worth.
constexpr int most_search_steps = 20'000;

/// Any multiple of `step`, from 0 to `most` times.
struct Multiples {
  std::int64_t step;
  std::int64_t most;
};

/// A view's bytes lie at its lowest address plus one multiple from each of these.
void add_offsets(const TensorSpec& spec, std::vector<Multiples>& terms) {
  const std::int64_t size = bytes_per_element(spec.dtype);
  terms.push_back({1, size - 1});
  for (std::size_t axis = 0; axis < spec.shape.size(); ++axis) {
    if (spec.shape[axis] > 1 && spec.strides[axis] != 0)
      terms.push_back({std::abs(spec.strides[axis]) * size, spec.shape[axis] - 1});
  }
}

/// Joins each term to a finer one that fills its gaps. The largest step comes first.
std::vector<Multiples> merge_terms(std::vector<Multiples> terms) {
  std::ranges::sort(terms, {}, &Multiples::step);
  std::vector<Multiples> merged;
  for (const Multiples& term : terms) {
    const auto finer = std::ranges::find_if(merged, [&](const Multiples& each) {
      return term.step % each.step == 0 && term.step / each.step <= each.most + 1;
    });
    if (finer == merged.end()) {
      merged.push_back(term);
    } else {
      finer->most += term.step / finer->step * term.most;
    }
  }
  std::ranges::reverse(merged);
  return merged;
}

/// Whether the terms may add up to `total`. They reach at most `reach`.
bool may_sum_to(std::span<const Multiples> terms, std::int64_t total, std::int64_t reach,
                int& steps_left) {
  if (total < 0 || total > reach) return false;
  if (terms.empty() || --steps_left < 0) return true;
  // The first few terms give only multiples of their divisor, so the rest must make up a remainder.
  std::int64_t divisor = 0;
  std::int64_t rest = reach;
  for (const Multiples& term : terms) {
    divisor = std::gcd(divisor, term.step);
    rest -= term.step * term.most;
    if (total % divisor > rest) return false;
  }
  const auto [step, most] = terms.front();
  rest = reach - step * most;
  for (std::int64_t times = std::min(most, total / step);
       times >= 0 && total - times * step <= rest; --times) {
    if (may_sum_to(terms.subspan(1), total - times * step, rest, steps_left)) return true;
  }
  return false;
}

}  // namespace

bool may_share_memory(const TensorSpec& a, const TensorSpec& b, std::int64_t distance) {
  const std::int64_t a_last = reach_of(a).size() * bytes_per_element(a.dtype) - 1;
  const std::int64_t b_last = reach_of(b).size() * bytes_per_element(b.dtype) - 1;
  if (a_last < 0 || b_last < 0) return false;
  // They meet where an offset up from a's first byte and one down from b's last fill the gap.
  std::vector<Multiples> terms;
  add_offsets(a, terms);
  add_offsets(b, terms);
  int steps_left = most_search_steps;
  return may_sum_to(merge_terms(std::move(terms)), distance + b_last, a_last + b_last, steps_left);
}

}  // namespace kiln
