// Reads and writes at places along one axis that the data gives.

#include <bit>

#include "runtime/core/dtype.h"
#include "runtime/core/error.h"
#include "runtime/core/layout.h"
#include "runtime/ops/formula/functors.h"
#include "runtime/ops/gradient.h"
#include "runtime/ops/ordering.h"
#include "runtime/ops/table.h"

namespace kiln::ops {
namespace {

Dims with_extent(Dims shape, std::size_t axis, std::int64_t extent) {
  shape[axis] = extent;
  return shape;
}

/// Refuses an input that has not the rank of x, or that does not broadcast to it apart from the
/// axis.
void check_lines_up(std::string_view name, const Expr& other, const Expr& x, std::size_t axis) {
  bool fits = other.shape().size() == x.shape().size();
  for (std::size_t own = 0; fits && own < x.shape().size(); ++own)
    fits = own == axis || other.shape()[own] == 1 || other.shape()[own] == x.shape()[own];
  if (!fits)
    reject("the shape of the {}, {}, must be that of x, {}, or 1, apart from axis {}", name,
           to_string(other.shape()), to_string(x.shape()), axis);
}

/// In the dtype of x. As for an output, it may not be of a higher kind.
Expr to_write_in(const Expr& x, Call& call, std::size_t argument) {
  const DType given = call.input(argument).dtype();
  if (kind_of(given) > kind_of(x.dtype()) && call.input(argument).size() > 0)
    reject("it cannot write {} into {}; cast it first", name_of(given), name_of(x.dtype()));
  return call.input(argument, x.dtype());
}

Values lower_update_slice(Call& call) {
  const Expr x = call.input(0);
  const std::size_t axis = call.axis_of(x.value());
  const Expr update = to_write_in(x, call, 1);
  check_lines_up("update", update, x, axis);
  const std::int64_t count = update.shape()[axis];
  const std::int64_t extent = x.shape()[axis];
  if (count > extent) reject("an update of {} is out of range for an axis of {}", count, extent);
  const Expr start = call.integers(2);
  if (start.size() != 1)
    reject("the start must have one element, not the shape {}", to_string(start.shape()));
  const Expr shift = checked(
      "check_start", DType::int64,
      {start.reshape({}), call.constant(count, DType::int64), call.constant(extent, DType::int64)});
  return {x.scatter(update.broadcast(with_extent(x.shape(), axis, count)), shift, axis).value()};
}

Expr indices_along(Call& call, const Expr& x) {
  const Expr indices = call.integers(1);
  if (indices.shape().size() != x.shape().size())
    reject("the indices must have the rank of x, {}, not the shape {}", x.shape().size(),
           to_string(indices.shape()));
  return indices;
}

Values lower_take_along_axis(Call& call) {
  const Expr x = call.input(0);
  return {x.gather_elements(indices_along(call, x), call.axis_of(x.value())).value()};
}

/// Writes to the places that indices name along an axis. Each line of indices is sorted, so that
/// equal ones are together and in their order, and only the last of them writes. The indices are
/// never broadcast: one that names a whole row is sorted once.
class Destinations {
 public:
  /// There is at least one index. Those that are known to be `unique` are not sorted.
  Destinations(const Expr& indices, std::size_t axis, std::int64_t extent, bool unique = false)
      : axis_(axis),
        extent_(extent),
        may_repeat_(!unique && indices.shape()[axis] > 1),
        places_(Expr::index_along(indices.graph(), indices.shape(), axis)),
        keys_(checked("check_index", DType::int64, {indices, places_.constant(extent)})),
        order_(places_),
        is_last_(keys_.test(logic("less"), extent)) {
    if (!may_repeat_) return;
    const auto bits = static_cast<std::int64_t>(std::bit_width(static_cast<std::uint64_t>(extent)));
    const std::vector<Expr> in_order = sorted(keys_.as(bits <= 32 ? DType::uint32 : DType::uint64),
                                              axis, {.positions = true, .bits = bits});
    keys_ = in_order[0];
    order_ = in_order[1];
    // After a line's last key comes that of a bad index, so those are never last.
    const ir::Resample advance{{{axis, {Sampling::Mode::constant, count(), count(), -1}}},
                               {keys_.dtype(), static_cast<std::uint64_t>(extent)}};
    is_last_ = keys_.test(logic("not_equal"), keys_.resample(advance, keys_.dtype()));
  }

  /// `values` are in the order of the keys. They have the shape of x, apart from the axis.
  Expr write(const Expr& x, const Expr& values) const {
    return x.scatter(
        values, is_last_.choose(keys_.as(DType::int64) - places_, ir::Scatter::dropped), axis_);
  }

  /// The same for updates in the order of the indices.
  Expr replace(const Expr& x, const Expr& updates) const {
    return write(x, may_repeat_ ? updates.gather_elements(order_, axis_) : updates);
  }

  Expr add(const Expr& x, const Expr& updates) const {
    const DType dtype = compute_type(x.dtype());
    // With an update for each element, going over all of x is the smaller job.
    if (count() > 1 && count() >= extent_) return (x.as(dtype) + all_sums(updates)).as(x.dtype());
    const Expr named = x.gather_elements(keys_.map(selection("minimum"), {extent_ - 1}), axis_);
    return write(x, (named.as(dtype) + sums_of_runs(updates)).as(x.dtype()));
  }

  /// For each index, whether no later one is equal.
  Expr winners() const {
    if (!may_repeat_) return is_last_;
    return is_last_.constant(false)
        .broadcast(keys_.shape())
        .scatter(is_last_, order_ - places_, axis_);
  }

 private:
  ir::Graph& graph() const { return keys_.graph(); }
  std::int64_t count() const { return keys_.shape()[axis_]; }

  /// At the last of equal keys, the sum of their updates.
  Expr sums_of_runs(const Expr& updates) const {
    if (count() == 1) return updates;
    // The segment of any other key starts where that of the next does, and so is empty.
    return segment_sums(updates, count(), [&](const Grouping& grouping) {
      const ir::Resample one_more{{{0, {Sampling::Mode::constant, keys_.size(), keys_.size() + 1}}},
                                  {DType::int64, INT64_MAX}};
      return grouping.count_below(grouping.keys.resample(one_more, DType::int64));
    });
  }

  /// For each element of x, the sum of its updates.
  Expr all_sums(const Expr& updates) const {
    return segment_sums(updates, extent_ + 1,
                        [](const Grouping& grouping) { return grouping.starts(); })
        .slice(axis_, 0, extent_);
  }

  /// Makes one list of all the lines of keys, and sums `segments` of it for each line.
  template <class Starts>
  Expr segment_sums(const Expr& updates, std::int64_t segments, const Starts& starts_in) const {
    // Leading axes along which the indices repeat make a batch, and any others a row.
    Dims leading, lines, trailing;
    for (std::size_t own = 0; own < keys_.shape().size(); ++own) {
      const bool repeats = keys_.shape()[own] == 1;
      if (own != axis_)
        (!repeats                       ? lines
         : own < axis_ && lines.empty() ? leading
                                        : trailing)
            .push_back(static_cast<std::int64_t>(own));
    }
    Dims axes = leading;
    axes.insert(axes.end(), lines.begin(), lines.end());
    axes.push_back(static_cast<std::int64_t>(axis_));
    const std::size_t inner = axes.size();
    axes.insert(axes.end(), trailing.begin(), trailing.end());

    const std::int64_t line_count = keys_.size() / count();
    const Expr line = Expr::flat_index(graph(), {line_count, 1});
    const auto listed = [&](const Expr& each, std::int64_t per_line) {
      return (line * per_line + each.transpose(axes).reshape({line_count, count()}))
          .reshape({keys_.size()});
    };
    const Grouping grouping(line_count * (extent_ + 1), listed(keys_, extent_ + 1),
                            listed(order_, count()));
    const Expr turned = updates.transpose(axes);
    const Expr sums = grouping.sum(turned.around(leading.size(), inner), starts_in(grouping),
                                   compute_type(updates.dtype()));

    Dims back(axes.size());
    for (std::size_t own = 0; own < axes.size(); ++own)
      back[static_cast<std::size_t>(axes[own])] = static_cast<std::int64_t>(own);
    return sums.reshape(with_extent(turned.shape(), inner - 1, segments)).transpose(back);
  }

  std::size_t axis_;
  std::int64_t extent_;
  bool may_repeat_;
  /// Each index's place along the axis.
  Expr places_;
  /// The sorted indices, with `extent_` for a bad one, and the place that each came from.
  Expr keys_;
  Expr order_;
  Expr is_last_;
};

/// The operands of scatter and scatter_add.
struct Scattering {
  explicit Scattering(Call& call)
      : x(call.input(0)),
        axis(call.axis_of(x.value())),
        indices(indices_along(call, x)),
        updates(to_write_in(x, call, 2)),
        unique(call.has("unique") && call.flag("unique")) {
    check_lines_up("indices", indices, x, axis);
    const Dims shape = with_extent(x.shape(), axis, indices.shape()[axis]);
    updates = at_place("updates", [&] { return updates.broadcast(shape); });
    check_has_rows(updates, x.shape()[axis]);
  }

  Destinations destinations() const { return {indices, axis, x.shape()[axis], unique}; }

  Expr x;
  std::size_t axis;
  Expr indices;
  Expr updates;
  bool unique;
};

Values lower_scatter(Call& call) {
  const Scattering s(call);
  return {(s.updates.size() == 0 ? s.x : s.destinations().replace(s.x, s.updates)).value()};
}

Values lower_scatter_add(Call& call) {
  const Scattering s(call);
  return {(s.updates.size() == 0 ? s.x : s.destinations().add(s.x, s.updates)).value()};
}

std::vector<Expr> take_along_axis_gradient(Backward& b) {
  const Expr x = b.call.input(0);
  const std::size_t axis = b.call.axis_of(x.value());
  const std::int64_t extent = x.shape()[axis];
  // Where x was broadcast, more sums follow, so these are not rounded yet.
  const Dims shape = with_extent(b.g.shape(), axis, extent);
  const Expr g = shape == x.shape() && b.stored_g.dtype() == x.dtype() ? b.stored_g : b.g;
  const Expr zeros = g.constant(0).broadcast(shape);
  return {g.size() == 0 ? zeros : Destinations(b.call.integers(1), axis, extent).add(zeros, g)};
}

/// An update that a later one overwrites has no part in the result, and so gets 0.
std::vector<Expr> scatter_gradient(Backward& b) {
  const Scattering s(b.call);
  const Expr& g = b.stored_g;
  const Expr none = g.constant(0).broadcast(s.updates.shape());
  if (s.updates.size() == 0) return {g, s.indices, none};
  const Destinations destinations = s.destinations();
  return {destinations.write(g, none), s.indices,
          destinations.winners().choose(g.gather_elements(s.indices, s.axis).as(b.g.dtype()), 0)};
}

std::vector<Expr> scatter_add_gradient(Backward& b) {
  const Scattering s(b.call);
  return {b.g, s.indices, b.stored_g.gather_elements(s.indices, s.axis).as(b.g.dtype())};
}

}  // namespace

void add_along_axis_rows(Table& table) {
  using namespace samples;
  const AttributeRule axis{"axis", Type::integer, 0};
  constexpr SampleInput picks = indices({row_count, side}, row_length);
  constexpr SampleInput picked = normal({row_count, side});
  table.group = Group::indexing;
  // clang-format off
  table.add("take_along_axis", "The elements of x at these indices along an axis, as NumPy's", {"x", "indices"}, {axis}, lower_take_along_axis)
      .backward({take_along_axis_gradient}).linear().takes_float8().sample({matrix, picks}, {{"axis", 1}}, picked);
  table.add("scatter", "x with the updates at these indices along an axis; among equal indices the last wins, or with unique any", {"x", "indices", "updates"},
            {axis, {"unique", Type::flag, false}}, lower_scatter)
      // No index repeats. Where one does, PyTorch's result varies, and its gradient is not that of the result.
      .backward({scatter_gradient}).linear().takes_float8().sample({matrix, indices({row_count, 1}, row_length), normal({row_count, 1})}, {{"axis", 1}});
  table.add("scatter_add", "x with the updates added at these indices along an axis", {"x", "indices", "updates"}, {axis}, lower_scatter_add)
      .error(accumulated).backward({scatter_add_gradient}).linear().sample({matrix, picks, picked}, {{"axis", 1}});
  table.add("update_slice", "x with the update written along an axis from start on", {"x", "update", "start"}, {axis}, lower_update_slice)
      .takes_float8().sample({matrix, normal({side, row_length}), indices({1}, side)}, {{"axis", 0}});
  // clang-format on
}

}  // namespace kiln::ops
