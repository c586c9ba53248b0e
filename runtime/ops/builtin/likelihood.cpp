// logsumexp and cross_entropy, and their gradients.

#include <cmath>

#include "runtime/core/dtype.h"
#include "runtime/core/error.h"
#include "runtime/core/layout.h"
#include "runtime/ops/formula/functors.h"
#include "runtime/ops/gradient.h"
#include "runtime/ops/ordering.h"
#include "runtime/ops/rows.h"
#include "runtime/ops/table.h"

namespace kiln::ops {
namespace {

/// A row's exponentials, scaled so that the largest is 1.
struct Exponentials {
  Exponentials(const Rows& rows, const Expr& x)
      : rows(rows),
        x(x),
        peak(rows.reduce("Max", x, -INFINITY)),
        weights((x - peak).map(activation("softmax_weight"))) {}

  /// Their sum, for a kernel that needs the row again anyway.
  Expr total() const { return rows.sum_or(weights, "Weights", x); }
  /// Its logarithm, for one that does not: it takes the same sweep as the peak.
  Expr log_total() const {
    return (rows.length() < 2 ? total() : rows.reduce("Weights", x, 0)).map(elementary("log"));
  }
  /// `value`, unless the peak is infinite, which makes the sum NaN.
  Expr if_finite(const Expr& value, int otherwise) const {
    return mixed(logic("isinf"), DType::boolean, {peak}).choose(x.constant(otherwise), value);
  }

  Rows rows;
  Expr x, peak, weights;
};

Values lower_logsumexp(Call& call) {
  const Expr x = call.input(0, compute_type(call.floating_type()));
  const Rows rows(x, call.axes_or_all(x.value()));
  const Exponentials row(rows, x);
  return {(row.peak + row.if_finite(row.log_total(), 0))
              .reshape(call.flag("keepdims") ? rows.shape() : rows.squeezed_shape())
              .as(call.floating_type())
              .value()};
}

std::vector<Expr> logsumexp_gradient(Backward& b) {
  const Expr x = b.input(0);
  const Exponentials row(Rows(x, b.call.axes_or_all(x.value())), x);
  return {row.weights * (b.g.reshape(row.rows.shape()) / row.if_finite(row.total(), 1))};
}

/// Each row's label.
class Labels {
 public:
  Labels(Call& call, const Expr& logits)
      : rows(classes_of(call, logits)),
        ignored(is_ignored(given(call), call.integer("ignore_index"))),
        at_label(is_at(logits, ignored.choose(given(call).constant(0), given(call)))) {}

  Rows rows;
  Expr ignored;
  /// For each logit.
  Expr at_label;

 private:
  static Rows classes_of(Call& call, const Expr& logits) {
    require(!logits.shape().empty(), "logits with an axis of classes");
    Rows rows(logits, {std::ssize(logits.shape()) - 1});
    const Expr labels = call.integers(1);
    if (labels.shape() != rows.squeezed_shape())
      reject("logits of {} need labels of {}, not {}", to_string(logits.shape()),
             to_string(rows.squeezed_shape()), to_string(labels.shape()));
    check_has_rows(labels, rows.length());
    return rows;
  }

  Expr given(Call& call) const { return call.integers(1).reshape(rows.shape()); }

  static Expr is_ignored(const Expr& labels, std::int64_t index) {
    // As an int64, a huge unsigned label would pass for a negative index.
    if (labels.dtype() == DType::uint64 && index < 0)
      return {labels.graph(), Bare{false}, DType::boolean};
    return labels.as(DType::int64).test(logic("equal"), index);
  }

  /// Comparing, unlike gathering, leaves whatever computes the logits free to fuse.
  Expr is_at(const Expr& logits, const Expr& labels) const {
    ir::Graph& graph = logits.graph();
    const DType narrow = rows.length() <= INT32_MAX ? DType::int32 : DType::int64;
    const Expr label =
        checked("check_index", DType::int64, {labels, {graph, Bare{rows.length()}, DType::int64}});
    return Expr::index_along(graph, logits.shape(), logits.shape().size() - 1)
        .as(narrow)
        .test(logic("equal"), label.as(narrow));
  }
};

Values lower_cross_entropy(Call& call) {
  const DType dtype = call.floating_type(1);
  const Expr x = call.input(0, compute_type(dtype));
  const Labels labels(call, x);
  const Exponentials row(labels.rows, x);
  // The peak comes off first, so that a large offset in the logits costs no digits.
  const Expr loss = row.peak - labels.rows.sum(labels.at_label.choose(x, 0)) + row.log_total();
  return {labels.ignored.choose(x.constant(0), loss)
              .reshape(labels.rows.squeezed_shape())
              .as(dtype)
              .value()};
}

std::vector<Expr> cross_entropy_gradient(Backward& b) {
  const Expr x = b.input(0);
  const Labels labels(b.call, x);
  const Exponentials row(labels.rows, x);
  const Expr g = b.g.reshape(labels.rows.shape());
  const Expr expected = row.weights * (g / row.total());
  return {labels.ignored.choose(x.constant(0), labels.at_label.choose(expected - g, expected))};
}

}  // namespace

void add_likelihood_rows(Table& table) {
  using namespace samples;
  // clang-format off
  table.group = Group::reductions;
  table.add("logsumexp", "log(sum(exp(x))) over these axes, without overflow; all if absent", {"x"},
            {{"axes", Type::list}, {"keepdims", Type::flag, false}}, lower_logsumexp)
      .error(accumulated).backward({logsumexp_gradient}).sample({matrix}, {{"axes", {1}}}, one_column);
  table.group = Group::metrics;
  table.add("cross_entropy", "-log_softmax(logits)[label] for each row along the last axis; 0 where the label is ignore_index",
            {"logits", "labels"}, {{"ignore_index", Type::integer, -100}}, lower_cross_entropy)
      .error(accumulated).backward({cross_entropy_gradient}).sample({matrix, indices({row_count}, row_length)}, {}, one_column);
  // clang-format on
}

}  // namespace kiln::ops
