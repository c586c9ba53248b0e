// Other libraries' arrays as Kiln's tensors, with no copy.
#pragma once

#include <kiln/kiln.h>
#include <nanobind/nanobind.h>

#include <optional>
#include <utility>
#include <vector>

#include "context.h"
#include "exchange.h"
#include "pytorch.h"

namespace kiln::python {

bool is_array(nb::handle object);

/// The array whose library, device and stream a call uses.
struct Leader {
  explicit Leader(nb::handle array);

  nb::handle array;
  /// Null unless its library has one. With it, all of `seen` is filled in, and not only its device.
  const Exchange* exchange;
  /// Its device is the one that the library computes on, also for pinned or managed memory.
  DLTensor seen{};
};

/// Memory that Kiln allocated, for a library's from_dlpack().
struct Export {
  Tensor tensor;

  nb::object capsule() const;
  std::pair<int, int> device() const;
};

/// What a call does with an array.
enum class Use {
  describe,  ///< Takes only its layout.
  read,
  address,  ///< Gives its address to a user's kernel.
  write,
  workspace,
};

/// An array's dtype and layout, on any device.
TensorSpec spec_of(nb::handle array);
/// A tensor that keeps the array alive. It first waits for the stream of the array's library.
Tensor lasting_view_of(nb::handle array);

/// The arrays of one call. It runs on the stream that its leader's library is using, and its
/// results are that library's arrays.
class Arrays {
 public:
  Arrays(Context& context, const Leader& leader);

  const Stream& stream() const { return stream_; }

  /// The tensor is good for as long as this object.
  Tensor borrow(nb::handle array, Use use);
  Operand operand(nb::handle array_or_number);
  /// A new row-major array.
  Tensor make(const TensorSpec& spec);

  /// Comes after the launches. It waits for them unless stream order keeps all the arrays safe.
  void finish() const;
  /// The array of a tensor that make() gave, or of its first rows. Ask in the order of their
  /// making.
  nb::object array_of(const Tensor& tensor);

 private:
  nb::handle admit(const PyTorch& torch, nb::handle tensor, Use use);
  /// It holds for as long as this object, or until Python next runs.
  DLTensor describe(nb::handle array, Use use);
  DLTensor describe_by_protocol(nb::handle array, Use use);
  Tensor make_by_exchange(const TensorSpec& spec);
  bool has_allocator() const;

  Context& context_;
  Leader leader_;
  /// From _libraries.py, unless the leader's library has a table.
  nb::object library_;
  Stream stream_;
  bool must_wait_ = false;
  /// Whether the stream is the one that the leader's library is using.
  bool follows_leader_ = false;
  bool checked_for_tracers_ = false;
  /// Asked once, at the first of PyTorch's tensors.
  std::optional<bool> has_torch_mode_;
  /// Capsules and copies that the tensors point into.
  std::vector<nb::object> held_;
  /// PyTorch's tensors that the call writes.
  std::vector<nb::handle> written_;
  std::vector<std::pair<Tensor, nb::object>> made_;
  /// Where array_of() goes on searching, so that many outputs take linear time.
  std::size_t next_made_ = 0;
};

}  // namespace kiln::python
