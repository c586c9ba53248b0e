// Random tensors, and dropout. An element depends only on the seed and its own row-major index.

#include <cmath>

#include "runtime/core/error.h"
#include "runtime/core/layout.h"
#include "runtime/core/scalar.h"
#include "runtime/ops/formula/functors.h"
#include "runtime/ops/formula/typing.h"
#include "runtime/ops/gradient.h"
#include "runtime/ops/table.h"

namespace kiln::ops {
namespace {

/// The attribute, plus the input if there is one. A plan's attributes are fixed, and its inputs are
/// not.
Expr seed_of(Call& call) {
  const Expr seed = call.constant(static_cast<std::uint64_t>(call.integer("seed")), DType::uint64);
  if (call.arguments.size() < call.op.inputs.size()) return seed;
  const Argument& given = call.arguments.back();
  require(kind_of(result_type(call.graph, {given})) == Kind::integer, "an integer for a seed");
  const Expr more(call.graph, value_of(call.graph, given, DType::uint64, true));
  require(more.size() == 1, "a seed of one element");
  return seed + more.reshape({});
}

/// `word_bytes` is how much of a block of 16 the functor takes for an element.
Expr draw(Call& call, const std::string& functor, std::size_t word_bytes, DType dtype,
          const Dims& shape, std::vector<Expr> more = {}) {
  const Expr index = Expr::flat_index(call.graph, shape);
  const Expr block(call.graph,
                   call.graph.iota(shape, {row_major_strides(shape), 0,
                                           static_cast<std::int64_t>(16 / word_bytes)}));
  more.insert(more.begin(), {seed_of(call), block.as(DType::uint64), index.as(DType::uint64)});
  return mixed(generator(functor), dtype, more);
}

void require_accepted(const Call& call) {
  if (!accepts(call.op, call.dtype())) reject("it does not make {}", name_of(call.dtype()));
}

/// A standard distribution, stretched and then moved.
Values affine(Call& call, const std::string& distribution, double scale, double shift) {
  require_accepted(call);
  require(std::isfinite(scale) && std::isfinite(shift), "finite attributes");
  const DType dtype = compute_type(call.dtype());
  const Expr standard = draw(call, fmt::format("{}_{}", distribution, short_name(dtype)),
                             size_of(dtype), dtype, call.list("shape"));
  return {call.graph.cast((standard * scale + shift).value(), call.dtype())};
}

Values lower_random_uniform(Call& call) {
  require(call.real("min") <= call.real("max"), "min <= max");
  return affine(call, "unit", call.real("max") - call.real("min"), call.real("min"));
}

Values lower_random_normal(Call& call) {
  require(call.real("std") >= 0, "std >= 0");
  return affine(call, "normal", call.real("std"), call.real("mean"));
}

/// The elements for each index along one axis.
double fan(const Call& call, std::size_t axis) {
  Dims shape = call.list("shape");
  check_shape(shape, call.dtype());
  require(shape.size() > axis, fmt::format("a shape of rank {} or more", axis + 1));
  shape[axis] = 1;
  return std::max(static_cast<double>(element_count(shape)), 1.0);
}

Values lower_random_xavier(Call& call) {
  const double bound = std::sqrt(3 / fan(call, 0));
  return affine(call, "unit", 2 * bound, -bound);
}

Values lower_random_msra(Call& call) {
  return affine(call, "normal", std::sqrt(2 / fan(call, 1)), 0);
}

Values lower_random_int(Call& call) {
  require_accepted(call);
  const auto bound = [&](std::string_view name) {
    at_place(name, [&] { encode_checked(call.number(name), call.dtype()); });
    return encode(call.number(name), DType::uint64);
  };
  const std::uint64_t low = bound("min");
  const std::uint64_t high = bound("max");
  require(is_signed_integer(call.dtype())
              ? static_cast<std::int64_t>(low) <= static_cast<std::int64_t>(high)
              : low <= high,
          "min <= max");
  // With a word of 32 bits, no value is likelier than another by more than 2^-16.
  const bool few = high - low < (1 << 16);
  const Expr above = draw(call, few ? "below_few" : "below_many", few ? 4 : 8, DType::uint64,
                          call.list("shape"), {call.constant(high - low + 1, DType::uint64)});
  return {(above + low).as(call.dtype()).value()};
}

Expr scaled_where(const Call& call, const Expr& mask, const Expr& x) {
  if (!call.flag("training")) return x;
  return x * mask.choose(x.constant(call.real("ratio") < 1 ? 1 / (1 - call.real("ratio")) : 0), 0);
}

Values lower_dropout(Call& call) {
  require(call.real("ratio") >= 0 && call.real("ratio") <= 1, "0 <= ratio <= 1");
  const DType dtype = call.floating_type(1);
  const Expr x = call.input(0, compute_type(dtype));
  const Expr drawn = draw(call, "unit_f32", 4, DType::float32, x.shape());
  const Expr mask = call.flag("training")
                        ? drawn.test(logic("greater_equal"), call.number("ratio"))
                        : call.constant(true, DType::boolean).broadcast(x.shape());
  return values_of({scaled_where(call, mask, x).as(dtype), mask});
}

std::vector<Expr> dropout_gradient(Backward& b) {
  return {scaled_where(b.call, b.from_output ? b.input(0) : Expr(b.call.graph, b.outputs[1]), b.g)};
}

Operator random_fill(const char* name, const char* summary, Values (*lower)(Call&),
                     std::vector<AttributeRule> attributes = {}, DType dtype = DType::float32) {
  attributes.insert(
      attributes.begin(),
      {required("shape", Type::list), {"dtype", Type::dtype, dtype}, {"seed", Type::integer, 0}});
  return {name,      summary,
          {"seed?"}, std::move(attributes),
          lower,     is_float(dtype) ? Accepts::floats : Accepts::bits};
}

}  // namespace

void add_random_rows(Table& table) {
  using namespace samples;
  const std::vector<AttributeRule> bounds = {{"min", Type::number, 0}, {"max", Type::number, 1}};
  const std::initializer_list<SampleAttribute> as_matrix = {{"shape", {row_count, row_length}},
                                                            {"dtype", "T"}};
  constexpr ErrorBound drawn(2, "plus 16 epsilons of the scale and the shift");
  table.group = Group::random;
  // clang-format off
  table.add(random_fill("random_uniform", "Uniform between min and max", lower_random_uniform, bounds)).error(drawn).sample({}, as_matrix);
  table.add(random_fill("random_int", "Uniform integers from min to max, both included", lower_random_int, bounds, DType::int64))
      .sample({}, {{"shape", {matrix_size}}, {"dtype", "int64"}, {"max", 999}});
  table.add(random_fill("random_normal", "Normal", lower_random_normal, {{"mean", Type::number, 0}, {"std", Type::number, 1}}))
      .error(drawn).sample({}, as_matrix);
  table.add(random_fill("random_xavier", "Uniform within sqrt(3 shape[0] / size) of 0", lower_random_xavier)).error(drawn).sample({}, as_matrix);
  table.add(random_fill("random_msra", "Normal, with a deviation of sqrt(2 shape[1] / size)", lower_random_msra)).error(drawn).sample({}, as_matrix);
  table.add("dropout", "x / (1 - ratio) or, by chance ratio, 0; and the mask of what is kept", {"x", "seed?"},
            {{"ratio", Type::number, 0.5}, {"seed", Type::integer, 0}, {"training", Type::flag, true}}, lower_dropout)
      .error(2).backward({dropout_gradient, "mask"}).linear().sample({matrix});
  // clang-format on
}

}  // namespace kiln::ops
