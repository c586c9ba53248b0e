// Metrics and losses.

#include <algorithm>

#include "runtime/core/dtype.h"
#include "runtime/core/error.h"
#include "runtime/core/layout.h"
#include "runtime/ops/formula/functors.h"
#include "runtime/ops/formula/typing.h"
#include "runtime/ops/gradient.h"
#include "runtime/ops/ordering.h"
#include "runtime/ops/rows.h"
#include "runtime/ops/table.h"

namespace kiln::ops {
namespace {

Expr widened(const Call& call) { return call.input(0, compute_type(call.floating_type())); }

Values lower_lp_norm(Call& call) {
  require(call.real("p") == 1 || call.real("p") == 2, "a p of 1 or 2");
  const Expr x = widened(call);
  const Expr terms = x.map(arithmetic(call.real("p") == 1 ? "abs" : "square"));
  return {(call.flag("average") ? Rows(x).mean(terms) : Rows(x).sum(terms))
              .reshape({1})
              .as(call.floating_type())
              .value()};
}

std::vector<Expr> lp_norm_gradient(Backward& b) {
  const Expr x = b.input(0);
  const Expr g = b.g.reshape({}) *
                 (b.call.real("p") / static_cast<double>(b.call.flag("average") ? x.size() : 1));
  return {b.call.real("p") == 2
              ? g * x
              : g.map(gradient("abs_backward"), {x.map(activation("hard_shrink"), {1e-12})})};
}

Values lower_summarize(Call& call) {
  const Expr x = call.input(0, spread_type(call.input(0).dtype()));
  const Rows all(x);
  const Expr variance = all.spread(x) / std::max<std::int64_t>(x.size() - 1, 1);
  Values figures;
  for (const Expr& figure : {all.reduce("Min", x, {}), all.reduce("Max", x, {}), all.mean(x),
                             variance.map(elementary("sqrt"))})
    figures.push_back(figure.as(call.floating_type()).reshape({1}).value());
  return {call.graph.concat(figures, 0)};
}

Values lower_perplexity(Call& call) {
  const Expr p = widened(call);
  return {(-Rows(p).mean(p.map(elementary("log"))))
              .map(elementary("exp"))
              .reshape({})
              .as(call.floating_type())
              .value()};
}

Values lower_multi_class_accuracy(Call& call) {
  const Expr scores = call.input(0);
  const Expr labels = call.integers(1);
  if (scores.shape().size() != 2 || labels.shape() != Dims{scores.shape()[0]})
    reject("it needs scores of [N, classes] and labels of [N], not {} and {}",
           to_string(scores.shape()), to_string(labels.shape()));
  const std::int64_t classes = scores.shape()[1];
  check_has_rows(labels, classes);
  if (labels.size() == 0)
    return values_of({call.constant(0, DType::float32).broadcast({classes}),
                      call.constant(0, DType::int64).broadcast({classes})});

  const Grouping grouping(labels, classes);
  const Expr miss = Rows(scores, {1}).position("ArgMax", scores).reshape(labels.shape()) - labels;
  // A negative label counts from the end.
  const Expr is_hit =
      miss.test(logic("equal"), 0).map(logic("logical_or"), {miss.test(logic("equal"), classes)});
  const Expr hits = grouping.sum(is_hit.as(DType::int64).around(0, 1)).reshape({classes});
  const Expr label = Expr::flat_index(call.graph, {classes});
  const Expr counts = grouping.count_below(label + 1) - grouping.count_below(label);
  return values_of({hits.as(DType::float32) / counts.map(selection("maximum"), {1}), counts});
}

/// PyTorch's form has two sets of vectors, and labels. Caffe2's has their similarity, and labels.
class CosineLoss {
 public:
  CosineLoss(Call& call, DType dtype)
      : call_(call),
        a_(call.input(0, dtype)),
        similarity_(a_),
        label_(call.input(call.arguments.size() - 1, dtype)) {
    if (is_mean()) {
      const Expr b = call.input(1, dtype);
      if (a_.shape().empty() || a_.shape() != b.shape())
        reject("it needs vectors of one shape, not {} and {}", to_string(a_.shape()),
               to_string(b.shape()));
      const Rows rows(a_, {std::ssize(a_.shape()) - 1});
      vectors_ = {a_, b};
      for (const Expr& each : vectors_) squares_.push_back(rows.sum(each * each) + 1e-12);
      similarity_ = rows.sum(a_ * b) * inverse_norms();
      label_ = at_place(
          "labels", [&] { return label_.broadcast(rows.squeezed_shape()).reshape(rows.shape()); });
    } else {
      label_ = at_place("labels", [&] { return label_.broadcast(a_.shape()); });
    }
  }

  Expr loss() const {
    const Expr each = by_label(a_.constant(1) - similarity_,
                               (similarity_ - call_.number("margin")).map(selection("relu")));
    return is_mean() ? Rows(each).mean(each).reshape({}) : each;
  }

  std::vector<Expr> gradients(const Expr& g) const {
    const Expr slope =
        by_label(-g, similarity_.test(logic("greater_equal"), call_.number("margin")).choose(g, 0));
    if (!is_mean()) return {slope};
    const Expr share = slope / similarity_.size();
    const auto towards = [&](std::size_t own) {
      return vectors_[1 - own] * (share * inverse_norms()) -
             vectors_[own] * (share * similarity_ / squares_[own]);
    };
    return {towards(0), towards(1)};
  }

 private:
  bool is_mean() const { return call_.arguments.size() == 3; }
  Expr inverse_norms() const {
    return squares_[0].map(elementary("rsqrt")) * squares_[1].map(elementary("rsqrt"));
  }

  /// PyTorch passes over a label that is neither 1 nor -1.
  Expr by_label(const Expr& alike, const Expr& unlike) const {
    return label_.test(logic("equal"), 1)
        .choose(alike, is_mean() ? label_.test(logic("equal"), -1).choose(unlike, 0) : unlike);
  }

  const Call& call_;
  Expr a_, similarity_, label_;
  std::vector<Expr> vectors_, squares_;
};

Values lower_cosine_embedding_loss(Call& call) {
  const DType dtype = call.floating_type(call.arguments.size() - 1);
  return {CosineLoss(call, compute_type(dtype)).loss().as(dtype).value()};
}

Values lower_enforce_finite(Call& call) {
  const Expr x = call.input(0);
  if (!is_float(x.dtype())) return {x.value()};
  // Rounded first, since that is where a fused float16 result overflows.
  const Expr stored(call.graph, call.graph.cast(x.value(), x.dtype()));
  return {checked("check_finite", x.dtype(), {stored, Expr::flat_index(call.graph, x.shape())})
              .value()};
}

}  // namespace

void add_metrics_rows(Table& table) {
  using namespace samples;
  table.group = Group::metrics;
  // clang-format off
  table.add("lp_norm", "The sum or the mean of abs(x) to the power p, with no root", {"x"},
            {{"p", Type::number, 2}, {"average", Type::flag, false}}, lower_lp_norm)
      .error(accumulated).backward({lp_norm_gradient}).sample({matrix}, {{"p", 1}}, normal({1}));
  table.add("summarize", "The minimum, the maximum, the mean and the sample deviation", {"x"}, {}, lower_summarize)
      .error(accumulated).sample({matrix});
  table.add("perplexity", "exp(-mean(log(p)))", {"p"}, {}, lower_perplexity).error(accumulated).sample({fractions});
  table.add("multi_class_accuracy", "Each class's recall, and its number of labels", {"scores", "labels"}, {}, lower_multi_class_accuracy)
      .error(0.5).sample({matrix, indices({row_count}, row_length)});
  table.add("cosine_embedding_loss", "The mean of 1 - cos(a, b) for a label of 1, and of max(cos(a, b) - margin, 0) for -1; "
            "with two inputs, each such term, from cosines and labels", {"a", "b", "labels?"}, {{"margin", Type::number, 0}},
            lower_cosine_embedding_loss)
      .error(accumulated).backward({[](Backward& b) { return CosineLoss(b.call, b.g.dtype()).gradients(b.g); }})
      .sample({matrix, matrix, uniform({row_count}, -1, 2, "int64")}, {}, normal({}));
  table.add("enforce_finite", "x, and an error if any of it is infinite or NaN", {"x"}, {}, lower_enforce_finite).sample({elements});
  // clang-format on
}

}  // namespace kiln::ops
