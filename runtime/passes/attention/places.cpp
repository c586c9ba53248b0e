#include "runtime/passes/attention/places.h"

#include <algorithm>

#include "runtime/core/dtype.h"
#include "runtime/core/layout.h"
#include "runtime/ops/formula/functors.h"

namespace kiln::passes::scores {

using ops::Expr;

Expr PlaceWriter::argument(Coordinate coordinate) {
  return builder_.argument(
      static_cast<ScoreFunction::Argument>(ScoreFunction::batch + std::size_t{coordinate}));
}

Expr PlaceWriter::position(const Affine& affine, DType dtype) {
  // Parts of the sum may wrap, since the whole does not.
  const auto number = [&](std::int64_t value) {
    return builder_.constant(static_cast<std::int32_t>(value), DType::int32);
  };
  const auto plus_step = [&](const Expr& sum, Coordinate coordinate, DType type) {
    const std::int64_t step = affine.steps.at(coordinate);
    if (step == 0) return sum;
    if (std::abs(step) != 1) return sum + (argument(coordinate) * number(step)).as(type);
    return step > 0 ? sum + argument(coordinate).as(type) : sum - argument(coordinate).as(type);
  };
  // The row's part comes first, so that it is computed once for all keys.
  Expr row = number(affine.first);
  for (const Coordinate each : {batch, head, query}) row = plus_step(row, each, DType::int32);

  // A conversion for each row and each key is cheaper than one for each score.
  double reach = std::abs(static_cast<double>(affine.first));
  for (const Coordinate each : coordinates) {
    reach += std::abs(static_cast<double>(affine.steps.at(each))) *
             static_cast<double>(space_.extents.at(each));
  }
  const Interval parts{0, reach};
  const DType summed = parts.fits(dtype) && parts.fits(DType::int32) ? dtype : DType::int32;
  return plus_step(row.as(summed), key, summed).as(dtype);
}

Expr PlaceWriter::mapped(Coordinate coordinate, const IndexMap& map, DType dtype) {
  const Dims units = row_major_strides(map.shape);
  std::optional<Expr> sum;
  for (std::size_t axis = 0; axis < units.size(); ++axis) {
    if (map.strides[axis] == 0) continue;
    Expr digit = argument(coordinate);
    if (units[axis] > 1) digit = digit.map(ops::division("trunc_divide"), {units[axis]});
    if (axis > 0) digit = digit.map(ops::division("fmod"), {map.shape[axis]});
    digit = map.strides[axis] == 1 ? digit.as(dtype) : digit.as(dtype) * map.strides[axis];
    sum = sum ? *sum + digit : digit;
  }
  return sum ? *sum : builder_.constant(0, dtype);
}

Expr PlaceWriter::results_of(const IndexMap& map, DType dtype) {
  Expr sum = builder_.constant(map.offset, dtype);
  for (const Coordinate each : coordinates) {
    if ((space_.axes_of(map) & space_.axes_of(each)) != 0)
      sum = sum + mapped(each, space_.part(map, space_.axes_of(each)), dtype);
  }
  return sum;
}

Expr PlaceWriter::element(const Expr& tensor, const IndexMap& at, Axes axes,
                          const std::optional<Lookup>& lookup) {
  axes &= space_.axes_of(at);
  std::array<IndexMap, coordinates.size()> parts;
  std::array where = {argument(batch), argument(head), argument(query), argument(key)};
  for (const Coordinate each : coordinates) {
    const Axes own = axes & space_.axes_of(each);
    parts.at(each) = space_.part(at, own);
    parts.at(each).offset = 0;
    if (own == 0 || own == space_.axes_of(each)) continue;
    // It repeats along some of the coordinate's axes, as a mask does over heads in the batch.
    IndexMap numbering{space_.shape, Dims(space_.shape.size())};
    for (std::size_t axis = 0; axis < space_.shape.size(); ++axis) {
      if ((own >> axis & 1) != 0)
        numbering.strides[axis] = space_.size_of(own & (~Axes{1} << axis));
    }
    where.at(each) = mapped(each, space_.part(numbering, space_.axes_of(each)), DType::int32);
  }
  if (lookup) {
    std::size_t spare = key;
    while (parts.at(spare).size() > 1) --spare;
    parts.at(spare) = {{lookup->extent}, {lookup->stride}};
    where.at(spare) = lookup->index;
  }
  IndexMap view{{}, {}, at.offset};
  Dims shape;
  for (const IndexMap& part : parts) {
    view = joined(view, part);
    shape.push_back(part.size());
  }
  return builder_.element({tensor.graph(), add_view(tensor.graph(), tensor.value(), view, shape)},
                          where);
}

}  // namespace kiln::passes::scores
