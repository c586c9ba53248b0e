#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <span>

#include "runtime/core/limits.h"
#include "runtime/engine/plan.h"

namespace kiln {

/// A plan with the addresses and the numbers of one launch.
struct BoundPlan {
  /// The word that fills a gap.
  std::uint64_t value_of(const KernelCall::AddressGap& gap) const {
    return reinterpret_cast<std::uintptr_t>(address_of(gap.buffer)) +
           static_cast<std::uint64_t>(gap.byte_offset);
  }
  std::uint64_t value_of(const KernelCall::NumberGap& gap) const {
    return gap.number.encoded(std::get<Scalar>(inputs[*gap.number.input]));
  }
  /// Whether it is a copy of some memory onto itself.
  bool skips(const passes::Dispatch& kernel) const {
    return kernel.copies && address_of(kernel.copies->first) == address_of(kernel.copies->second);
  }

  /// Calls `use(its KernelLaunch)`. The first kernel of a launch follows work that is not Kiln's,
  /// and that may write any of the inputs, so it never starts early.
  template <class Use>
  void spell_out(const passes::Dispatch& kernel, bool is_first, const Use& use) const {
    const bool dependent = plan.is_chained() && kernel.may_start_early && !is_first;
    std::array<std::uint64_t, limits::argument_bytes / sizeof(std::uint64_t)> words;
    std::ranges::copy(kernel.words, words.begin());
    for (const KernelCall::AddressGap& gap : kernel.addresses) words[gap.word] = value_of(gap);
    for (const KernelCall::NumberGap& gap : kernel.numbers) words[gap.word] = value_of(gap);
    if (dependent && kernel.early_read && may_read_early(kernel)) {
      for (const std::size_t word : kernel.early_read->words) words[word] = 1;
    }

    const detail::FunctionState& function = plan.modules[kernel.source]->functions.front();
    KernelLaunch launch{.function = function.ready_for(kernel.geometry),
                        .geometry = kernel.geometry,
                        .arguments = std::as_bytes(std::span(words).first(kernel.words.size())),
                        .parameters = function.kernel.parameters,
                        .persistent = kernel.persistent,
                        .dependent = dependent};
    if (kernel.maps.empty()) return use(launch);
    std::array<TensorMap, most_tensor_maps> maps;
    for (std::size_t i = 0; i < kernel.maps.size(); ++i) {
      maps.at(i) = kernel.maps[i].map;
      maps.at(i).address = std::bit_cast<void*>(words[kernel.maps[i].word]);
    }
    launch.maps = std::span(maps).first(kernel.maps.size());
    use(launch);
  }

  /// The same for each kernel that is not skipped, in order. Gives how many those are.
  template <class Use>
  std::size_t each_launch(const Use& use) const {
    std::size_t count = 0;
    for (const passes::Dispatch& kernel : plan.dispatches) {
      if (!skips(kernel)) spell_out(kernel, count++ == 0, use);
    }
    return count;
  }

  void* address_of(std::size_t buffer) const;
  bool may_read_early(const passes::Dispatch& kernel) const;

  const detail::PlanState& plan;
  List<Operand> inputs;
  List<Tensor> outputs;
  NativeStream stream;
  void* workspace = nullptr;
  /// For each input, the copy that is read in its place, or null. It is empty if none has one.
  std::vector<void*> copies{};
};

}  // namespace kiln
