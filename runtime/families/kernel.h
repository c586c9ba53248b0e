// What goes into a planner, and what comes out.
#pragma once

#include <kiln/module.h>
#include <kiln/tensor.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <tuple>
#include <vector>

#include "runtime/core/geometry.h"
#include "runtime/core/tensor_map.h"
#include "runtime/families/expression.h"
#include "runtime/families/load.h"
#include "runtime/families/tunables.h"
#include "runtime/targets/target.h"

namespace kiln {

/// The memory for what passes between a problem's kernels.
class Scratch {
 public:
  /// Its buffers are numbered from this one on.
  explicit Scratch(std::size_t first_buffer) : first_buffer_(first_buffer) {}

  /// Row-major, in a buffer of its own.
  View allocate(DType dtype, const Dims& shape);
  /// Of each buffer.
  const Dims& bytes() const { return bytes_; }

 private:
  std::size_t first_buffer_;
  Dims bytes_;
};

/// What a kernel may declare __shared__: NVIDIA's limit, and no target has less in all.
constexpr std::int64_t most_static_shared_bytes = 48 << 10;

/// It keeps grid x block below 2^32, as HIP needs.
Geometry linear_geometry(std::int64_t blocks, std::int64_t threads);
/// For each_thread() of kernel_templates/kiln/grid.h.
Geometry thread_geometry(std::int64_t threads);

/// What a planner knows besides its problem.
struct Planning {
  Target target;
  /// Whether extents and strides go into the source, or into the arguments.
  bool exact;
  Tunables& tunables;
  /// How many problems like it divide the GPU among them. `target` has the share of one.
  std::size_t siblings = 1;
};

constexpr std::size_t most_siblings = 3;

/// One launch, with gaps for the caller's addresses and numbers.
struct KernelCall {
  struct AddressGap {
    std::size_t word;
    std::size_t buffer;
    std::int64_t byte_offset;
  };
  struct NumberGap {
    std::size_t word;
    Number number;
  };

  /// A parameter after the words. Its address is that of one of them.
  struct MapGap {
    std::size_t word;
    TensorMap map;
  };

  /// Words that a launch sets to 1 if the kernel may read some operands before it waits for the
  /// earlier kernels, since none of those writes them.
  struct EarlyRead {
    /// One for each sibling.
    std::vector<std::size_t> words;
    /// Which of the kernel's addresses are the operands'.
    std::vector<std::size_t> addresses;
  };

  /// The kernel of a user's operator has parameters of its own, which only its binary tells. Until
  /// they are known, each word is one argument.
  struct Unbound {
    /// Of each word; nothing for an address. Empty for any other kernel.
    std::vector<std::optional<DType>> types;
    /// The operator's name.
    std::string owner;
  };

  Geometry geometry;
  std::vector<std::uint64_t> words;
  std::vector<AddressGap> addresses;
  std::vector<NumberGap> numbers;
  /// Whether it runs as one block for each multiprocessor. Only such a kernel has maps. The rows of
  /// its grid are siblings, each with its part of the words and the maps.
  bool persistent = false;
  std::vector<MapGap> maps;
  /// Whether it waits for the earlier kernels itself, and gains by starting before they end.
  bool may_start_early = false;
  std::optional<EarlyRead> early_read;
  Unbound unbound;
};

struct Kernel : KernelCall {
  Source source;
};

/// For a map whose keys are sources that have no files left to read.
struct SourceOrder {
  bool operator()(const Source& a, const Source& b) const {
    return std::tie(a.kernels, a.options, a.source, a.headers) <
           std::tie(b.kernels, b.options, b.source, b.headers);
  }
};

/// A whole tensor in memory.
struct Placed {
  Dims shape;
  View view;
};

/// The operands of an opaque operator.
struct Operands {
  std::vector<Placed> inputs;
  std::vector<Placed> outputs;
};

using Kernels = std::vector<Kernel>;

}  // namespace kiln
