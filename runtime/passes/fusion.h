// What the partition pass makes of a graph: the nodes that share each kernel.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runtime/families/capacity.h"
#include "runtime/ir/program.h"
#include "runtime/passes/index_map.h"

namespace kiln::passes {

/// A value as one kernel sees it. A kernel that sees it in two ways has two uses of it.
struct Use {
  ir::Value value;
  /// From the kernel's flat index to the value's, or where a Scatter is computed, to that of its
  /// updates. Coalesced.
  IndexMap at;
  /// Whether it is read from memory, or computed here.
  bool loaded = false;
  bool stored = false;
  /// For a reduction: see Reduce::in_one_pass.
  bool in_one_pass = false;
  /// Earlier uses. Operands that are read whole are not among them.
  std::vector<std::size_t> operands{};
};

/// The nodes of one kernel. Views are only index maps here, so they cost nothing.
struct Fusion {
  enum class Family { map, reduce, contract, opaque };

  Family family = Family::map;
  /// The kernel's indices: those of a reduction's operand, or of a product's result. Each use has
  /// strides over them.
  Dims space{};
  std::vector<Use> uses{};

  /// Splits the space so that a use has strides over it. False if no split will do.
  bool admit(const ir::Graph& graph, const Use& use);
  /// The first of the reductions, the product or the opaque operator. Null for a map.
  const Use* anchor(const ir::Graph& graph) const;
  /// The one use that it only moves: a load or a Concat, under views. Null if it does more.
  const Use* moved(const ir::Graph& graph) const;
  /// Whether it stores the updates of Scatters. It then stores nothing else.
  bool scatters(const ir::Graph& graph) const;
};

/// Whether a value passes through memory, and in which dtype.
enum class Storage : std::uint8_t {
  none,
  own_dtype,
  /// For a 16-bit float that is small, or is stored only because a kernel was full.
  compute_type,
};

struct Partition {
  /// Each follows those that store what it reads.
  std::vector<Fusion> fusions;
  /// For each value. An input counts as stored.
  std::vector<Storage> storage;
  /// For each value, once the round pass has run: whether every reader sees it rounded.
  std::vector<bool> rounded{};

  DType stored_dtype(const ir::Graph& graph, ir::Value value) const;
  /// The first value that is stored, or is no view, on the way down from this one.
  ir::Value source_of(const ir::Graph& graph, ir::Value value) const;
  /// The stored values that a fusion reads, perhaps with repeats.
  std::vector<ir::Value> reads_of(const ir::Graph& graph, const Fusion& fusion) const;
};

/// The operands that must be in memory, since an element of the node may need any of theirs.
std::span<const ir::Value> whole_operands(const ir::Node& node);
/// Those that can be computed in the node's kernel.
std::span<const ir::Value> fused_operands(const ir::Node& node, bool in_one_pass = false);

/// What a fusion asks of a kernel.
struct Demand {
  /// As in Capacity.
  bool looks_up = false;
  bool checks = false;
  std::size_t loads = 0;
  std::size_t stores = 0;
  std::size_t nodes = 0;
  std::size_t numbers = 0;
  /// A gathered or joined load has several.
  std::size_t views = 0;
  /// Over a row. A reduction may spell out its operands once for each.
  std::size_t sweeps = 1;

  static Demand of(const ir::Graph& graph, const Fusion& fusion);
  void add(const ir::Node& node, bool loaded);
  /// Whether a kernel of the family can meet it, over a space of this rank.
  bool suits(Fusion::Family family, std::size_t rank) const;
};

}  // namespace kiln::passes
