// The matrix product, and its gradient.

#include <algorithm>

#include "runtime/core/error.h"
#include "runtime/core/layout.h"
#include "runtime/ops/gradient.h"
#include "runtime/ops/indices.h"
#include "runtime/ops/table.h"

namespace kiln::ops {
namespace {

/// c[batch..., row, column] = the sum over k of a[batch..., row, k] * b[batch..., k, column].
class Matmul {
 public:
  explicit Matmul(Call& call)
      : indices_(call), tensors_{promoted_input(call, 0), promoted_input(call, 1)} {
    std::array<Dims, 2> batches;
    std::array<std::int64_t, 2> depths{};
    std::array<bool, 2> depth_first{};
    for (std::size_t i = 0; i < 2; ++i) {
      const Dims& shape = tensors_.at(i).shape();
      require(!shape.empty(), "tensors of rank 1 or more");
      depth_first.at(i) =
          shape.size() == 1 || call.flag(i == 0 ? "transpose_a" : "transpose_b") == (i == 0);
      batches.at(i).assign(shape.begin(), shape.end() - (shape.size() == 1 ? 1 : 2));
      depths.at(i) = shape[batches.at(i).size() + (depth_first.at(i) ? 0 : 1)];
    }
    if (depths[0] != depths[1])
      reject("the shapes {} and {} do not fit: {} columns meet {} rows",
             to_string(tensors_[0].shape()), to_string(tensors_[1].shape()), depths[0], depths[1]);

    shape_ = broadcast_shapes(batches[0], batches[1]);
    const IndexList batch = result_ = indices_.add(shape_);
    depth_ = indices_.add(depths[0]);
    for (std::size_t i = 0; i < 2; ++i) {
      const Dims& shape = tensors_.at(i).shape();
      IndexList& at = at_.at(i);
      for (std::size_t axis = 0; axis < batches.at(i).size(); ++axis)
        at.push_back(shape[axis] == 1 ? Index()
                                      : batch[batch.size() - batches.at(i).size() + axis]);
      at.push_back(depth_);
      if (shape.size() == 1) continue;
      shape_.push_back(shape[shape.size() - (depth_first.at(i) ? 1 : 2)]);
      result_.push_back(indices_.add(shape_.back()));
      at.insert(at.end() - (depth_first.at(i) ? 0 : 1), result_.back());
    }
  }

  Expr product() const { return indices_.sum(element(0), element(1), result_, {depth_}, shape_); }

  /// The sum runs over every index that the factor lacks, so a broadcast costs no pass of its own.
  Expr gradient(std::size_t factor, const Expr& g) const {
    IndexList kept = at_.at(factor);
    std::erase_if(kept, [](const Index& index) { return index.steps.empty(); });
    IndexList summed = result_;
    std::erase_if(summed, [&](const Index& index) {
      return std::ranges::count(kept, index.steps, &Index::steps) > 0;
    });
    return indices_.sum({g, result_}, element(1 - factor), kept, summed,
                        tensors_.at(factor).shape());
  }

 private:
  Element element(std::size_t factor) const { return {tensors_.at(factor), at_.at(factor)}; }

  Indices indices_;
  std::array<Expr, 2> tensors_;
  std::array<IndexList, 2> at_;
  IndexList result_;
  Index depth_;
  Dims shape_;
};

Values lower_matmul(Call& call) {
  const Expr sums = Matmul(call).product();
  return {sums.as(own_result_type(call).value_or(sums.dtype())).value()};
}

std::vector<Expr> matmul_gradient(Backward& b) {
  b.call.attributes.erase("dtype");  // A gradient has its input's.
  const Matmul matmul(b.call);
  return {matmul.gradient(0, b.stored_g), matmul.gradient(1, b.stored_g)};
}

}  // namespace

void add_matmul_rows(Table& table) {
  using namespace samples;
  constexpr SampleInput square = normal({Sized(4096, 37), Sized(4096, 37)});
  table.group = Group::contractions;
  // clang-format off
  table.add("matmul", "The matrix product, batched and broadcast as NumPy's", {"a", "b"},
            product_attributes({{"transpose_a", Type::flag, false}, {"transpose_b", Type::flag, false}}), lower_matmul)
      .takes(Accepts::numbers).error(accumulated).backward({matmul_gradient}, accumulated).takes_float8().sample({square, square});
  // clang-format on
}

}  // namespace kiln::ops
