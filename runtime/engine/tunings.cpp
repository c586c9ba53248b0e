#include "runtime/engine/tunings.h"

#include <algorithm>
#include <set>

#include "cache/bytes.h"
#include "runtime/core/layout.h"
#include "runtime/request/record.h"

namespace kiln {
namespace {

/// Whether each node of this kind needs the one before it, and a result needs the last.
template <class Kind>
bool form_a_chain(const ir::Program& program) {
  // For each value, how many of them lie behind it.
  std::vector<std::size_t> behind(program.graph.size());
  std::size_t count = 0;
  for (ir::Value value = 0; value < behind.size(); ++value) {
    const ir::Node& node = program.graph[value];
    for (const ir::Value operand : node.operands)
      behind[value] = std::max(behind[value], behind[operand]);
    if (node.is<Kind>() && behind[value]++ != count++) return false;
  }
  return std::ranges::any_of(program.results,
                             [&](ir::Value result) { return behind[result] == count; });
}

}  // namespace

cache::Key tuning_key(const std::string& problem, const Target& target) {
  cache::Key key;
  key.add("kernel", "tuning").add("format", "2").add("target", target.name);
  return key.add("problem", problem);
}

cache::Key call_tuning_key(Computation computation, ir::Signature signature, const Target& target) {
  computation.tuning.reset();
  // The releases that stored these keys recorded a constant as an input, by its kind alone.
  computation.literals.clear();
  for (const Scalar& constant : std::exchange(computation.constants, {})) {
    computation.inputs.emplace_back(constant);
    signature.inputs.emplace_back(constant);
  }
  for (OperandSpec& input : signature.inputs) {
    if (auto* spec = std::get_if<TensorSpec>(&input)) spec->align = widest_access;
  }
  for (TensorSpec& spec : signature.outputs) spec.align = widest_access;
  cache::Key key;
  key.add("kernel", "tuning").add("target", target.name);
  return key.add("call", request::record_of(computation, signature, Specialize::automatic));
}

std::string encode_tuning(const Tuning& tuning) {
  cache::Key fields;
  for (const auto& [name, option] : tuning) fields.add(name, option);
  return fields.bytes();
}

std::optional<Tuning> StoredTunings::find(const cache::Key& key) {
  const std::optional<std::string> value = store_.find_value(key);
  if (!value) return std::nullopt;
  Tuning tuning;
  try {
    const cache::Key fields(*value);
    for (const auto& [name, option] : fields.fields()) tuning.emplace(name, option);
  } catch (const cache::FormatError&) {
    return std::nullopt;  // As with any fault of the cache, it is a miss.
  }
  const std::scoped_lock lock(mutex_);
  found_[key.bytes()] = *value;
  return tuning;
}

SettledPositions::SettledPositions(const ir::Program& lowered, bool is_one_operator,
                                   std::size_t tasks)
    : products_(is_one_operator || form_a_chain<ir::Contract>(lowered)),
      opaque_(is_one_operator || form_a_chain<ir::Opaque>(lowered)),
      maps_(tasks == 1) {
  std::set<Dims> reduced_shapes;
  std::size_t products = 0;
  bool has_phases = false;
  for (ir::Value value = 0; value < lowered.graph.size(); ++value) {
    const ir::Node& node = lowered.graph[value];
    products += node.is<ir::Contract>() ? 1 : 0;
    has_phases |= node.is<ir::Contract>() && node.as<ir::Contract>()->ragged_b;
    if (node.is<ir::Reduce>()) reduced_shapes.insert(node.shape);
    // A release may make a copy for these, with a map of its own.
    const bool crosses_axes = node.is<ir::Reshape>() && lowered.graph[node.operands[0]].is_view();
    if (!is_one_operator && (node.is<ir::Concat>() || crosses_axes)) maps_ = false;
  }
  // A release may have had a product for each phase.
  if (has_phases && products > 1) products_ = false;
  // A product that splits k ends with a reduction.
  reductions_ = tasks == 1 || (reduced_shapes.empty() && products_) ||
                (is_one_operator && products == 0 && reduced_shapes.size() == 1);
}

bool SettledPositions::operator()(std::string_view name) const {
  const std::string_view family = name.substr(0, name.find('.'));
  if (family == "map" || family == "tile") return maps_;
  if (family == "contract" || family == "streamed") return products_;
  return family == "reduce" ? reductions_ : opaque_;
}

}  // namespace kiln
