#include "runtime/passes/attention/facts.h"

#include <algorithm>
#include <cmath>

#include "runtime/core/layout.h"
#include "runtime/core/scalar.h"
#include "runtime/passes/attention/softmax.h"
#include "runtime/passes/ir_names.h"

namespace kiln::passes::scores {
namespace {

constexpr std::size_t most_offsets = 4;

bool is_integer(DType dtype) { return kind_of(dtype) == Kind::integer; }

Interval any_of_dtype(DType dtype) {
  return is_float(dtype) ? Interval{} : Interval::exact_in(dtype);
}

Interval hull(std::initializer_list<double> values) { return {std::min(values), std::max(values)}; }

Interval range_of_map(const IndexMap& map) {
  const Reach reach = reach_of(map.shape, map.strides);
  return {static_cast<double>(map.offset + reach.begin),
          static_cast<double>(map.offset + reach.end - 1)};
}

/// Of a functor of integers, if nothing wraps.
std::optional<Interval> range_of_call(std::string_view functor,
                                      const std::vector<Facts>& operands) {
  const auto larger = [](Interval a, Interval b) {
    return Interval{std::max(a.least, b.least), std::max(a.most, b.most)};
  };
  const auto smaller = [](Interval a, Interval b) {
    return Interval{std::min(a.least, b.least), std::min(a.most, b.most)};
  };
  const Interval a = operands.front().range;
  const Interval z = operands.back().range;
  const Interval size{std::max({a.least, -a.most, 0.0}), std::max(-a.least, a.most)};
  if (functor == "add") return Interval{a.least + z.least, a.most + z.most};
  if (functor == "subtract") return Interval{a.least - z.most, a.most - z.least};
  if (functor == "multiply")
    return hull({a.least * z.least, a.least * z.most, a.most * z.least, a.most * z.most});
  if (functor == "negative") return Interval{-a.most, -a.least};
  if (functor == "abs") return size;
  if (functor == "square") return Interval{size.least * size.least, size.most * size.most};
  if (functor == "relu") return larger(a, {0, 0});
  if (functor == "maximum") return larger(a, z);
  if (functor == "minimum") return smaller(a, z);
  if (functor == "clip") return smaller(larger(a, operands[1].range), z);
  if (functor == "where")
    return hull({operands[1].range.least, operands[1].range.most, z.least, z.most});
  if (functor == "remainder" && z.least > 0) return Interval{0, z.most - 1};
  if ((functor == "floor_divide" || functor == "trunc_divide") && z.least > 0 &&
      a.fits(DType::int32)) {
    const auto whole = [&](double x) {
      return functor == "floor_divide" ? std::floor(x) : std::trunc(x);
    };
    return hull({whole(a.least / z.least), whole(a.least / z.most), whole(a.most / z.least),
                 whole(a.most / z.most)});
  }
  return std::nullopt;
}

std::optional<Affine> affine_of_call(std::string_view functor, DType dtype,
                                     const std::vector<Facts>& operands) {
  if (!std::ranges::all_of(operands, [](const Facts& each) { return each.affine.has_value(); }))
    return std::nullopt;
  const Affine& a = *operands.front().affine;
  const Affine& z = *operands.back().affine;
  if (functor == "add") return a + z;
  if (functor == "subtract") return a + -z;
  if (functor == "negative") return -a;
  if (functor != "multiply" || !is_integer(dtype)) return std::nullopt;
  const bool is_first = operands[0].constant.has_value();
  if (!operands[is_first ? 0 : 1].constant || !a.offsets.empty() || !z.offsets.empty())
    return std::nullopt;
  Affine product = is_first ? z : a;
  const std::int64_t factor = is_first ? a.first : z.first;
  product.first *= factor;
  for (std::int64_t& step : product.steps) step *= factor;
  return product;
}

Facts facts_of_constant(double constant, DType dtype) {
  Facts facts{.constant = constant};
  const Interval point{constant, constant};
  if (constant == std::trunc(constant) && point.fits(DType::int32) && dtype != DType::boolean)
    facts.affine = Affine{static_cast<std::int64_t>(constant)};
  if (facts.affine || !is_float(dtype)) facts.range = point;
  return facts;
}

class FactFinder {
 public:
  FactFinder(const Graph& graph, const Formula& formula, const Space& space)
      : graph_(graph), formula_(formula), space_(space) {}

  std::vector<Facts> run() && {
    for (const Use& use : formula_.uses) {
      Facts facts = of(use);
      facts.needs_product = facts_.size() == formula_.product;
      for (const std::size_t operand : use.operands) {
        facts.needs_product |= facts_[operand].needs_product;
        facts.axes |= facts_[operand].axes;
      }
      const DType dtype = graph_[use.value].dtype;
      if (is_integer(dtype) && dtype != DType::uint64 && !facts.is_position() &&
          !facts.needs_product && (facts.axes & ~space_.axes_of(batch)) == 0)
        facts.affine = Affine{.offsets = {{facts_.size()}}};
      facts_.push_back(std::move(facts));
    }
    return std::move(facts_);
  }

 private:
  Facts of(const Use& use) const {
    const Node& node = graph_[use.value];
    const Interval any = any_of_dtype(node.dtype);
    if (use.loaded) return {.axes = space_.axes_of(use.at), .range = any};
    if (node.is<Number, Cast>()) {
      if (const std::optional<double> constant = constant_of(graph_, use.value))
        return facts_of_constant(*constant, node.dtype);
    }
    if (node.is<Number>()) return {.range = any};
    if (node.is<Iota>()) return of_iota(source_map(graph_, use).value());
    if (node.is<Gather>())
      return {.axes = space_.axes_of(source_map(graph_, use).value()), .range = any};
    if (node.is<Apply>()) return of_call(use);
    return converted(facts_[use.operands[0]], graph_[node.operands[0]].dtype, node.dtype);
  }

  Facts of_iota(const IndexMap& values) const {
    Facts facts{.axes = space_.axes_of(values), .range = range_of_map(values)};
    Affine affine{values.offset};
    for (const Coordinate coordinate : coordinates) {
      const IndexMap part = space_.part(values, space_.axes_of(coordinate));
      if (part.shape.size() > 1) return facts;
      if (!part.shape.empty()) affine.steps.at(coordinate) = part.strides[0];
    }
    if (facts.range.fits(DType::int32)) facts.affine = affine;
    return facts;
  }

  Facts of_call(const Use& use) const {
    const Node& node = graph_[use.value];
    const std::string_view functor = functor_of(node);
    const std::vector<DType>& types = node.as<Apply>()->types;
    std::vector<Facts> operands;
    for (std::size_t i = 0; i < types.size(); ++i) {
      operands.push_back(converted(facts_[use.operands[i]], graph_[node.operands[i]].dtype,
                                   compute_type(types[i])));
    }
    Facts facts{.range = any_of_dtype(node.dtype)};
    if (operands.empty()) return facts;
    if (is_integer(types.back())) {
      const std::optional<Interval> range = range_of_call(functor, operands);
      const bool never_wraps = range && range->fits(node.dtype);
      if (never_wraps) facts.range = *range;
      const bool compares = functor.starts_with("less") || functor.starts_with("greater") ||
                            functor.ends_with("equal");
      facts.suits_int32 = (never_wraps || compares) && facts.range.fits(DType::int32) &&
                          std::ranges::all_of(use.operands, [&](std::size_t operand) {
                            const Interval& own = facts_[operand].range;
                            return own.fits(DType::int32) && own.fits(types.back());
                          });
    }
    if (std::optional<Affine> affine = affine_of_call(functor, node.dtype, operands))
      take_if_exact(facts, std::move(*affine), node.dtype);
    return facts;
  }

  /// A sum with an offset is taken not to wrap, where its dtype has 32 bits or more.
  void take_if_exact(Facts& facts, Affine affine, DType dtype) const {
    if (!affine.offsets.empty()) {
      if ((dtype == DType::int32 || dtype == DType::int64) && affine.offsets.size() <= most_offsets)
        facts.affine = std::move(affine);
      return;
    }
    Interval range{static_cast<double>(affine.first), static_cast<double>(affine.first)};
    for (const Coordinate coordinate : coordinates) {
      const double reach = static_cast<double>(affine.steps.at(coordinate)) *
                           static_cast<double>(space_.extents.at(coordinate) - 1);
      (reach < 0 ? range.least : range.most) += reach;
    }
    if (!range.fits(dtype) || !range.fits(DType::int32)) return;
    facts.range = range;
    facts.affine = std::move(affine);
  }

  const Graph& graph_;
  const Formula& formula_;
  const Space& space_;
  std::vector<Facts> facts_;
};

}  // namespace

Interval Interval::exact_in(DType dtype) {
  if (!is_float(dtype)) return {to_double(lowest(dtype)), to_double(highest(dtype))};
  const double most = std::ldexp(2, fraction_bits(dtype));
  return {-most, most};
}

bool Interval::fits(DType dtype) const {
  // A double cannot tell whether a bound near the end of a 64-bit range lies within it.
  constexpr double surely_exact = 0x1p53;
  const Interval all = exact_in(dtype);
  return least >= std::max(all.least, -surely_exact) && most <= std::min(all.most, surely_exact);
}

Affine Affine::operator+(const Affine& other) const {
  Affine sum = *this;
  sum.first += other.first;
  for (const Coordinate each : coordinates) sum.steps.at(each) += other.steps.at(each);
  sum.offsets.insert(sum.offsets.end(), other.offsets.begin(), other.offsets.end());
  return sum;
}

Affine Affine::operator-() const {
  Affine negated = *this;
  negated.first = -first;
  for (std::int64_t& step : negated.steps) step = -step;
  for (Offset& offset : negated.offsets) offset.is_subtracted = !offset.is_subtracted;
  return negated;
}

std::vector<Facts> find_facts(const Graph& graph, const Formula& formula, const Space& space) {
  return FactFinder(graph, formula, space).run();
}

Facts converted(Facts facts, DType from, DType to) {
  facts.suits_int32 = false;
  if (from == to) return facts;
  if (facts.constant) facts.constant = converted(*facts.constant, to);
  if (to == DType::boolean || !facts.range.fits(to)) facts.affine.reset();
  if (!facts.range.fits(to) || (is_float(to) && !facts.affine)) facts.range = any_of_dtype(to);
  return facts;
}

std::optional<double> converted(double constant, DType to) {
  if (to == DType::boolean) return constant != 0 ? 1 : 0;
  const bool is_kept =
      is_float(to) ? to_double(decode(encode(constant, to), to)) == constant
                   : constant == std::trunc(constant) && Interval{constant, constant}.fits(to);
  return is_kept ? std::optional(constant) : std::nullopt;
}

std::optional<double> constant_of(const Graph& graph, Value value) {
  std::vector<const Node*> casts;
  for (int i = 0; i < longest_walk && graph[value].is<Cast, Restride, Reshape>(); ++i) {
    if (graph[value].is<Cast>()) casts.push_back(&graph[value]);
    value = graph[value].operands[0];
  }
  const auto* number = graph[value].as<Number>();
  if (number == nullptr || number->input) return std::nullopt;
  std::optional<double> constant = to_double(decode(number->bits, number->dtype));
  if (!is_float(number->dtype)) constant = converted(*constant, number->dtype);
  for (; constant && !casts.empty(); casts.pop_back()) {
    const Node& cast = *casts.back();
    if (is_float8(cast.dtype)) return std::nullopt;  // Unlike encode(), it saturates an infinity.
    const bool rounds = is_float(cast.dtype) && (cast.as<Cast>()->rounds || !is_half(cast.dtype));
    constant = rounds ? to_double(decode(encode(*constant, cast.dtype), cast.dtype))
                      : converted(*constant, cast.dtype);
  }
  return constant;
}

}  // namespace kiln::passes::scores
