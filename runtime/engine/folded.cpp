#include "runtime/engine/folded.h"

#include <algorithm>
#include <set>

#include "runtime/core/handles.h"
#include "runtime/core/layout.h"
#include "runtime/engine/tensor.h"
#include "runtime/ir/print.h"

namespace kiln {
namespace {

bool names_length(const Computation& computation, const Attributes::value_type& attribute) {
  const auto is_marker = std::bind_front(&Computation::is_marker, &computation);
  if (const auto* list = std::get_if<Dims>(&attribute.second.value()))
    return std::ranges::any_of(*list, is_marker);
  const auto* number = std::get_if<Scalar>(&attribute.second.value());
  const auto* integer = number != nullptr ? std::get_if<std::int64_t>(&number->value()) : nullptr;
  return integer != nullptr && is_marker(*integer);
}

/// At short lengths that have elements. A range may start where its computation is refused.
std::optional<ir::Program> lower_shortest(const Computation& computation, int wave_size) {
  if (computation.lengths.empty()) return std::nullopt;
  for (std::int64_t extra = 0;; extra = 2 * extra + 1) {
    Dims values;
    for (const NamedLength& length : computation.lengths) {
      const std::int64_t least = std::min(std::max<std::int64_t>(length.least, 1), length.most);
      values.push_back(least + std::min(extra, length.most - least));
    }
    if (values == longest(computation.lengths)) return std::nullopt;
    try {
      return lower(computation.at(values), wave_size);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::internal) throw;
    }
  }
}

}  // namespace

Computation fold(Computation computation, const Target& target) {
  if (computation.frozen > 0) {
    passes::constants::Frozen frozen{computation.inputs.size() - computation.frozen};
    for (const Computation::Step& step : computation.steps) {
      frozen.varies.push_back(std::ranges::any_of(
          step.attributes, [&](const auto& each) { return names_length(computation, each); }));
    }
    ir::Program longest = lower(computation.at_longest(), target.wave_size);
    computation.folded = std::make_shared<Folded>(
        Folded{{std::move(longest), lower_shortest(computation, target.wave_size),
                std::move(frozen), target}});
  }
  if (!computation.narrowed.empty()) computation.lengths = std::exchange(computation.narrowed, {});
  return computation;
}

std::vector<Source> prelude_sources(const Computation& computation, const Target& target) {
  if (!computation.folded) return {};
  std::set<Source, SourceOrder> sources;
  for (const passes::constants::Prelude& prelude : computation.folded->folding.preludes()) {
    Compilation compilation(prelude.program, target);
    for (Source& source : compilation.executable(Variant::dynamic).kernels.sources)
      sources.insert(std::move(source));
  }
  return {sources.begin(), sources.end()};
}

std::vector<Tensor> ConstantMaker::results_of(const ir::Program& prelude, List<Operand> originals) {
  std::string key = to_string(prelude);
  std::vector<std::weak_ptr<detail::TensorState>> tensors;
  for (const Operand& original : originals) {
    tensors.emplace_back(shared_state(std::get<Tensor>(original)));
    key += fmt::format(" {}", fmt::ptr(&state_of(std::get<Tensor>(original))));
  }
  for (const TensorSpec& spec : prelude.outputs) key += " " + to_string(spec);

  std::vector<Tensor> results;
  if (const auto known = made_.find(key); known != made_.end()) {
    for (const auto& tensor : known->second) results.push_back(make_handle<Tensor>(tensor.lock()));
    if (std::ranges::all_of(results, [](const Tensor& each) { return bool{each}; }))
      return {results.begin() + std::ssize(originals), results.end()};
  }
  results.clear();
  for (const TensorSpec& spec : prelude.outputs)
    tensors.emplace_back(shared_state(results.emplace_back(allocate_tensor(stream_, spec))));
  planner_.prepare_prelude(prelude)->launch(originals, results, stream_->native, nullptr);
  made_[key] = std::move(tensors);
  return results;
}

void ConstantMaker::make(const Computation& computation,
                         const std::function<Tensor(std::size_t)>& original) {
  if (!computation.folded) return;
  const passes::Folding& folding = computation.folded->folding;
  // Compiled together, and kept loaded until the last has run.
  const std::vector<LoadedModule> modules =
      planner_.load(prelude_sources(computation, stream_->driver->target()));

  std::vector<Operand> tensors(folding.constants().size());
  std::map<std::size_t, Tensor> kept;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (const auto number = folding.constants()[i].original)
      tensors[i] = kept[*number] = original(*number);
  }
  const std::scoped_lock lock(mutex_);
  std::erase_if(made_, [](const auto& known) {
    return std::ranges::any_of(known.second, [](const auto& tensor) { return tensor.expired(); });
  });
  for (const passes::constants::Prelude& prelude : folding.preludes()) {
    std::vector<Operand> originals;
    for (const std::size_t number : prelude.reads)
      originals.emplace_back(kept.contains(number) ? kept[number] : original(number));
    const std::vector<Tensor> results = results_of(prelude.program, originals);
    for (std::size_t i = 0; i < results.size(); ++i) tensors[prelude.writes[i]] = results[i];
  }
  make_handle<Stream>(stream_).synchronize();
  computation.folded->tensors = std::move(tensors);
}

}  // namespace kiln
