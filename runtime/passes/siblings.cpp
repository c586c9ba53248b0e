#include "runtime/passes/siblings.h"

#include <algorithm>

#include "runtime/passes/problem_text.h"

namespace kiln::passes {
namespace {

bool writes_for(Problem& writer, Problem& other) {
  return share_a_buffer(accesses_of(writer).writes, accesses_of(other).all());
}

bool are_siblings(Problem& first, Problem& second) {
  const auto* a = std::get_if<ContractProblem>(&first);
  const auto* b = std::get_if<ContractProblem>(&second);
  return a != nullptr && b != nullptr && a->shape == b->shape &&
         a->operands[0].tensor.view == b->operands[0].tensor.view &&
         passes::to_string(first) == passes::to_string(second) &&
         offsets_of(first) == offsets_of(second) && !writes_for(first, second) &&
         !writes_for(second, first);
}

void add_missing(std::vector<std::size_t>& list, const std::vector<std::size_t>& more) {
  list.insert(list.end(), more.begin(), more.end());
  std::ranges::sort(list);
  list.erase(std::unique(list.begin(), list.end()), list.end());
}

/// The sibling's words follow those so far.
void append_sibling(Dispatch& all, const Dispatch& sibling) {
  const std::size_t words = all.words.size();
  const auto append = [words](auto& gaps, const auto& more) {
    for (const auto& gap : more) gaps.emplace_back(gap).word += words;
  };
  if (sibling.early_read) {
    all.early_read->words.push_back(words + sibling.early_read->words[0]);
    for (const std::size_t address : sibling.early_read->addresses)
      all.early_read->addresses.push_back(all.addresses.size() + address);
  }
  append(all.addresses, sibling.addresses);
  append(all.numbers, sibling.numbers);
  append(all.maps, sibling.maps);
  all.words.insert(all.words.end(), sibling.words.begin(), sibling.words.end());
  add_missing(all.operators, sibling.operators);
}

}  // namespace

std::size_t count_siblings(std::span<Task> tasks) {
  std::size_t count = 1;
  const auto is_sibling_of_next = [&](Task& task) {
    return are_siblings(task.problem, tasks[count].problem);
  };
  while (count < std::min(tasks.size(), most_siblings) &&
         std::ranges::all_of(tasks.first(count), is_sibling_of_next))
    ++count;
  return count;
}

Step join_siblings(std::span<const Step> steps) {
  Step joined;
  for (const Step& step : steps) {
    add_missing(joined.reads, step.reads);
    add_missing(joined.writes, step.writes);
    add_missing(joined.gemm_operands, step.gemm_operands);
  }
  for (std::size_t i = 0; i < steps[0].dispatches.size(); ++i) {
    joined.dispatches.push_back(steps[0].dispatches[i]);
    for (const Step& step : steps.subspan(1)) {
      const Dispatch& own = step.dispatches[i];
      if (own.persistent && own.geometry.grid[1] > 1) {
        append_sibling(joined.dispatches.back(), own);
      } else {
        joined.dispatches.push_back(own);
      }
    }
  }
  return joined;
}

}  // namespace kiln::passes
