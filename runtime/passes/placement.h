// Where stored values lie in memory.
#pragma once

#include <optional>
#include <vector>

#include "runtime/families/view.h"
#include "runtime/passes/fusion.h"

namespace kiln::passes {

struct Place {
  /// The launch's inputs come first, then its outputs, and then the temporaries.
  std::size_t buffer;
  /// From a value's flat index to elements from the buffer's lowest address.
  IndexMap map;
};

/// A fusion's uses, carried on to memory.
struct Addresses {
  /// The fusion's, split further as the places need.
  Dims space;
  /// For each use that is loaded or stored. A value with no place has its expected strides, if the
  /// kernel can follow them.
  std::vector<IndexMap> maps;
  /// The values whose places the kernel cannot follow. They count as row-major above.
  std::vector<ir::Value> misfits;
};

/// It starts with the inputs and the results. A value that has no place yet counts as row-major,
/// except in addresses(), which goes by its expected strides. It follows `partition` as that
/// changes.
class Placement {
 public:
  Placement(const ir::Program& program, const Partition& partition);

  const ir::Graph& graph() const { return program_.graph; }
  const Partition& partition() const { return partition_; }
  /// The bytes of each.
  const Dims& temporaries() const { return temporaries_; }

  bool has_place(ir::Value value) const { return places_[value].has_value(); }
  Place place_of(ir::Value value) const;
  void set_place(ir::Value value, std::optional<Place> place) { places_[value] = std::move(place); }
  /// See expected_strides().
  const std::optional<IndexMap>& expected(ir::Value value) const { return expected_[value]; }
  /// In a new temporary.
  Place allocate(DType dtype, IndexMap map);
  /// The buffer that allocate() gives next.
  std::size_t next_buffer() const;

  /// Of any value that is stored or is a view of one. Nothing if no map can express it.
  std::optional<Place> through_views(ir::Value value) const;
  /// Nothing unless the place has strides over `shape`.
  std::optional<View> view(const Place& place, DType dtype, const Dims& shape) const;
  /// An operand that is read whole. Nothing if it must be copied first.
  std::optional<View> whole(ir::Value value, bool row_major) const;

  Addresses addresses(const Fusion& fusion) const;

 private:
  /// From the index that a use's map gives to memory. Nothing if no map can say.
  std::optional<IndexMap> memory_of(const Use& use) const;

  const ir::Program& program_;
  const Partition& partition_;
  std::vector<std::optional<Place>> places_;
  std::vector<std::optional<IndexMap>> expected_;
  Dims temporaries_;
};

}  // namespace kiln::passes
