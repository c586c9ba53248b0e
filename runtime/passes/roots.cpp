#include "runtime/passes/roots.h"

#include <algorithm>

#include "runtime/core/layout.h"
#include "runtime/passes/costs.h"
#include "runtime/passes/ir_names.h"

namespace kiln::passes {
namespace {

/// To find an element of a padded or resized tensor, load it and add it to a sum.
constexpr double instructions_per_tap = 8;
/// So that whoever reads through views has a short way to go.
constexpr std::size_t longest_view_chain = 32;

constexpr Value no_value = SIZE_MAX;

double elements_of(const Node& node) { return static_cast<double>(element_count(node.shape)); }
double bytes_of(const Node& node) {
  return elements_of(node) * static_cast<double>(size_of(node.dtype));
}

/// Those that are in memory from the start, and those that a kernel is built around.
bool is_always_root(const Node& node) {
  return node.is<Input, Empty, Scatter, Reduce, Contract, Opaque, Output>();
}

/// How a value is read, seen through any views.
struct Readers {
  /// The elements that all of them take, and that the largest takes.
  double total = 0;
  double largest = 0;
  /// The same for the largest kernel that may end up computing it.
  double furthest = 0;
  /// The root that they all lead to, unless there are several.
  Value owner = no_value;
  bool several_owners = false;
  /// Whether one needs it in memory, or needs a view of it there.
  bool whole = false;
  bool under_whole = false;
  /// Whether one belongs to another of the caller's operators.
  bool in_other_call = false;
  /// Whether one only converts it, for several owners.
  bool converts_for_several = false;

  void add(const Readers& more) {
    total += more.total;
    largest = std::max(largest, more.largest);
    furthest = std::max(furthest, more.furthest);
    several_owners |= more.several_owners || (owner != no_value && owner != more.owner);
    owner = more.owner;
    under_whole |= more.whole || more.under_whole;
    in_other_call |= more.in_other_call;
    converts_for_several |= more.converts_for_several;
  }
};

std::vector<Readers> find_readers(const Program& program) {
  const Graph& graph = program.graph;
  std::vector<Readers> readers(graph.size());
  const auto add_whole = [&](Value value) {
    const double size = elements_of(graph[value]);
    readers[value].add({size, size, size, value});
  };
  for (const Value result : program.results) add_whole(result);
  for (Value value = graph.size(); value-- > 0;) {
    const Node& node = graph[value];
    for (const Value operand : whole_operands(node)) {
      add_whole(operand);
      readers[operand].whole = true;
    }
    const Readers& own = readers[value];
    const std::span<const Value> operands = fused_operands(node);
    const bool may_be_root = is_always_root(node) || own.several_owners || own.under_whole;
    for (auto operand = operands.begin(); operand != operands.end(); ++operand) {
      if (std::find(operands.begin(), operand, *operand) != operand) continue;
      if (node.is_view()) {
        readers[*operand].add(own);
        continue;
      }
      const double size = elements_of(graph[*operand]);
      readers[*operand].add({.total = size,
                             .largest = size,
                             .furthest = node.is<Reduce, Scatter>() ? size : own.furthest,
                             .owner = may_be_root || own.owner == no_value ? value : own.owner,
                             .in_other_call = node.call != graph[*operand].call,
                             .converts_for_several = node.is<Cast>() && own.several_owners});
    }
  }
  return readers;
}

/// For each value, whether a Scatter updates it, or a view of it.
std::vector<bool> find_updated(const Graph& graph) {
  std::vector<bool> is_updated(graph.size());
  for (Value value = graph.size(); value-- > 0;) {
    const Node& node = graph[value];
    if (node.is<Scatter>() || (node.is_view() && is_updated[value]))
      is_updated[node.operands[0]] = true;
  }
  return is_updated;
}

/// What it takes to compute a value from the roots.
struct Recipe {
  double bytes = 0;
  /// For each element.
  double instructions = 0;
  /// The latest reduction, product or opaque operator that it waits for.
  Value anchor = no_value;
  /// Whether it has an element for each of the anchor's, so that the anchor's kernel could write
  /// it.
  bool in_step = false;
  /// Whether it is the sum, or the like, of two products.
  bool joins_products = false;
  /// The size of an element of the last root on the way from the anchor.
  std::size_t stored_size = 0;
  std::size_t views = 0;
};

class RootChooser {
 public:
  explicit RootChooser(const Program& program)
      : graph_(program.graph),
        readers_(find_readers(program)),
        recipes_(graph_.size()),
        reads_updated_(find_updated(graph_)),
        roots_{{}, std::vector<Storage>(graph_.size())} {
    for (const Value result : program.results) roots_.storage[result] = Storage::own_dtype;
  }

  std::vector<Storage> run() && {
    for (Value value = 0; value < graph_.size(); ++value) {
      Recipe& recipe = recipes_[value] = recipe_for(value);
      Storage& storage = roots_.storage[value];
      if (storage == Storage::none) storage = choose(value);
      if (readers_[value].whole) {
        // If what it is a view of is in memory, it is read from there.
        const Value source = roots_.source_of(graph_, value);
        roots_.storage[roots_.storage[source] != Storage::none ? source : value] =
            Storage::own_dtype;
      }
      keep_updates_apart(value);
      if (storage != Storage::none) {
        recipe = {.bytes = bytes_of(graph_[value]),
                  .anchor = recipe.anchor,
                  .in_step = recipe.in_step,
                  .stored_size = size_of(graph_[value].dtype)};
      }
    }
    return std::move(roots_.storage);
  }

 private:
  /// A Scatter may write over its first operand, so its kernel must not be reading that. Updates
  /// that are computed from such a value are stored first.
  void keep_updates_apart(Value value) {
    const Node& node = graph_[value];
    const auto reads_updated = [&](Value operand) -> bool { return reads_updated_[operand]; };
    if (roots_.storage[value] == Storage::none && std::ranges::any_of(node.operands, reads_updated))
      reads_updated_[value] = true;
    if (!node.is<Scatter>()) return;
    for (const Value operand : fused_operands(node)) {
      if (reads_updated(operand)) roots_.storage[operand] = Storage::own_dtype;
    }
  }

  bool follows_product(const Recipe& recipe) const {
    return recipe.in_step && graph_[recipe.anchor].is<Contract>();
  }

  /// Whether only a reduction's kernel would compute it, and has a row for each of its elements.
  bool is_once_for_each_row(Value value) const {
    const Readers& readers = readers_[value];
    return !readers.several_owners && graph_[readers.owner].is<Reduce>() &&
           graph_[readers.owner].shape == graph_[value].shape;
  }

  Recipe recipe_for(Value value) const {
    const Node& node = graph_[value];
    if (node.is<Reduce, Contract>()) return {.anchor = value, .in_step = true};
    if (node.is<Scatter, Opaque, Output>()) return {.anchor = value};
    if (node.is<Concat>()) return {bytes_of(node)};
    // Each read waits for its index, and then goes anywhere: it costs about twice a plain one.
    if (node.is<Gather>()) return {2 * bytes_of(node)};
    if (const auto* resample = node.as<Resample>()) {
      double taps = 1;
      for (const Resample::Axis& each : resample->axes)
        taps *= static_cast<double>(each.sampling.usual_reads());
      return {bytes_of(graph_[node.operands[0]]), taps * instructions_per_tap};
    }
    if (node.is_view()) {
      Recipe recipe = recipes_[node.operands[0]];
      const double share = elements_of(node) / elements_of(graph_[node.operands[0]]);
      recipe.bytes *= std::min(share, 1.0);
      recipe.in_step &= share == 1;
      ++recipe.views;
      return recipe;
    }
    Recipe recipe;
    if (node.is_arithmetic())
      recipe.instructions = node.is<Apply>() ? node.as<Apply>()->functor.cost : 1;
    const std::span<const Value> operands = fused_operands(node);
    for (auto operand = operands.begin(); operand != operands.end(); ++operand) {
      if (std::find(operands.begin(), operand, *operand) != operand) continue;
      const Recipe& part = recipes_[*operand];
      recipe.bytes += part.bytes;
      recipe.instructions += part.instructions;
      if (part.anchor == recipe.anchor) recipe.in_step &= part.in_step;
      if (part.anchor == recipe.anchor || part.anchor == no_value) continue;
      recipe.joins_products |= follows_product(recipe) && follows_product(part);
      if (recipe.anchor != no_value && part.anchor < recipe.anchor) continue;
      recipe.anchor = part.anchor;
      recipe.in_step = part.in_step;
      recipe.stored_size = part.stored_size;
    }
    return recipe;
  }

  Storage choose(Value value) const {
    const Node& node = graph_[value];
    const Readers& readers = readers_[value];
    const Recipe& recipe = recipes_[value];
    const double size = elements_of(node);
    if (is_always_root(node)) return node.is<Reduce>() ? Storage::compute_type : Storage::own_dtype;
    if (node.is<Number>()) return Storage::none;
    if (node.is_view())
      return recipe.views > longest_view_chain ? Storage::own_dtype : Storage::none;
    // Where only a part is wanted in memory, only that part is stored.
    if (readers.under_whole && readers.total >= size) return Storage::own_dtype;

    // The anchor's kernel can write it, so it costs no launch. Storing it in place of a product
    // costs no traffic either, unless its elements are larger.
    const bool is_broadcast = readers.largest > size;
    if (follows_product(recipe)) {
      const bool is_wanted = readers.several_owners || is_broadcast || recipe.joins_products;
      if (size_of(node.dtype) < recipe.stored_size ||
          (size_of(node.dtype) == recipe.stored_size && is_wanted))
        return Storage::own_dtype;
    } else if (recipe.in_step && (readers.several_owners || is_broadcast)) {
      return Storage::compute_type;
    }

    // In a chain of norms or softmaxes, each would repeat the work of all those before it.
    if (recipe.anchor != no_value && graph_[recipe.anchor].is<Reduce>() && readers.in_other_call &&
        (readers.several_owners || readers.converts_for_several) &&
        recipe.instructions >= free_instructions)
      return Storage::own_dtype;

    // Otherwise a root is written and read again, and what it saves must pay for that. One more
    // reader counts like any number of them, so that equal layers are cut alike at any depth.
    const double price = 2 * bytes_of(node) + (readers.furthest > size ? launch_bytes : 0);
    const double repeated = (readers.largest - size) * (recipe.instructions - free_instructions);
    if (is_broadcast && !is_once_for_each_row(value) && repeated / instructions_per_byte > price)
      return Storage::compute_type;
    const double again = std::clamp(readers.total / size - 1, 0.0, 1.0) *
                         (recipe.bytes + size * recipe.instructions / instructions_per_byte);
    return readers.several_owners && again >= price ? Storage::own_dtype : Storage::none;
  }

  const Graph& graph_;
  std::vector<Readers> readers_;
  std::vector<Recipe> recipes_;
  /// For each value, whether a Scatter updates it, or one of the roots that it is computed from.
  std::vector<bool> reads_updated_;
  Partition roots_;
};

}  // namespace

std::vector<Storage> choose_roots(const Program& program) { return RootChooser(program).run(); }

}  // namespace kiln::passes
