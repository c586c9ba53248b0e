// Other libraries' arrays as Kiln's tensors, with no copy.
#pragma once

#include <kiln/kiln.h>
#include <nanobind/nanobind.h>

#include <utility>
#include <vector>

#include "context.h"
#include "exchange.h"

namespace kiln::python {

namespace nb = nanobind;

bool is_array(nb::handle object);

/// The array whose library, device and stream a call uses.
struct Leader {
  explicit Leader(nb::handle array);

  nb::handle array;
  /// Null unless its library has one. With it, all of `seen` is filled in, and not only its device.
  const Exchange* exchange;
  DLTensor seen{};
};

/// Memory that Kiln allocated, for a library's from_dlpack().
struct Export {
  Tensor tensor;

  nb::object capsule() const;
  std::pair<int, int> device() const;
};

/// The arrays of one call. It runs on the stream that its leader's library is using, and its
/// results are that library's arrays.
class Arrays {
 public:
  Arrays(Context& context, const Leader& leader);

  const Stream& stream() const { return stream_; }

  /// The tensor is good for as long as this object.
  Tensor borrow(nb::handle array, bool writes = false);
  Operand operand(nb::handle array_or_number);
  /// A new row-major array.
  Tensor make(const TensorSpec& spec);

  /// Comes after the launches. It waits for them unless stream order keeps all the arrays safe.
  void finish() const;
  /// The array of a tensor that make() gave, or of its first rows.
  nb::object array_of(const Tensor& tensor) const;

 private:
  Tensor borrow_by_protocol(nb::handle array, bool writes, bool in_order);
  Tensor make_by_exchange(const TensorSpec& spec);
  bool has_allocator() const;

  Context& context_;
  Leader leader_;
  /// From _libraries.py, unless the leader's library has a table.
  nb::object library_;
  Stream stream_;
  bool must_wait_ = false;
  std::vector<nb::object> capsules_;
  std::vector<std::pair<Tensor, nb::object>> made_;
};

}  // namespace kiln::python
