// Integers that are narrower than a byte.

#include "runtime/core/error.h"
#include "runtime/core/layout.h"
#include "runtime/ops/table.h"

namespace kiln::ops {
namespace {

/// Each byte twice, and which half is wanted of it. So it is elementwise, and fuses like any such.
Values lower_unpack_int4(Call& call) {
  const Expr bytes = call.input(0);
  if (bytes.dtype() != DType::uint8) reject("it takes uint8, not {}", name_of(bytes.dtype()));
  require(!bytes.shape().empty(), "a tensor of rank 1 or more");
  Dims shape = bytes.shape();
  shape.back() *= 2;
  check_shape(shape, DType::int8);
  const Functor half{"nibble", call.flag("signed") ? "signed_nibble" : "nibble"};
  return {mixed(half, DType::int8,
                {bytes.reshape({bytes.size(), 1}), Expr::index_along(call.graph, {1, 2}, 1)})
              .reshape(shape)
              .value()};
}

}  // namespace

void add_unpack_rows(Table& table) {
  using namespace samples;
  table.group = Group::pieces;
  Operator unpack{
      "unpack_int4",
      "The two 4-bit integers in each byte, the low one first, as int8 along the last axis",
      {"x"},
      {{"signed", Type::flag, true}},
      lower_unpack_int4};
  unpack.only = {DType::uint8};
  table.add(std::move(unpack)).sample({uniform({row_count, row_length}, 0, 256, "uint8")});
}

}  // namespace kiln::ops
