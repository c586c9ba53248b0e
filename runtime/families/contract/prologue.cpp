#include "runtime/families/contract/prologue.h"

#include <algorithm>

#include "runtime/core/dtype.h"
#include "runtime/core/layout.h"
#include "runtime/core/text.h"

namespace kiln::contraction {
namespace {

bool is_builtin(const Expression::Term& term, std::string_view name) {
  return term.kind == Expression::Term::Kind::apply && term.functor.definition.empty() &&
         term.functor.name == name;
}

bool is_integer_within(DType dtype, std::size_t bytes) {
  return kind_of(dtype) == Kind::integer && size_of(dtype) <= bytes;
}

bool is_wide_float(DType dtype) { return is_float(dtype) && !is_float8(dtype); }

/// Whether `to` has every value of a narrow dtype.
bool holds_all_of(DType to, DType from) {
  if (is_half(from)) return to == from || to == DType::float32;
  if (is_float8(from)) return is_wide_float(to);
  return is_integer_within(from, 1) &&
         (is_wide_float(to) || (is_signed_integer(to) && size_of(to) > 1));
}

PrologueInput whole_elements(const View& view) {
  return {view, view.dtype, 8 * bytes_per_element(view.dtype), view.is_iota() ? view.offset : 0,
          view.strides};
}

/// `halves` is an iota of 0 and 1, which picks a half of each byte.
PrologueInput nibbles_of(const View& bytes, const View& halves, bool is_signed) {
  PrologueInput input{bytes, is_signed ? DType::int8 : DType::uint8, 4, halves.offset,
                      halves.strides};
  for (std::size_t axis = 0; axis < input.strides.size(); ++axis)
    input.strides[axis] += 2 * bytes.strides[axis];
  return input;
}

}  // namespace

Prologue::Prologue(const StreamedProblem& problem)
    : shape_(problem.shape),
      dtype_(problem.dtype()),
      expression_(problem.prologue),
      is_live_(expression_.terms.size()) {
  read_inputs(problem);
  put_largest_first();
  for (std::size_t i = 0; i < is_live_.size(); ++i) {
    const Term& term = expression_.terms[i];
    const auto varies = [&](std::size_t operand) -> bool { return varies_[operand]; };
    varies_.push_back(is_live_[i] &&
                      (term.kind == Term::Kind::load ? inputs_[term.index].strides.back() != 0
                                                     : std::ranges::any_of(term.operands, varies)));
  }
  affine_ = find_affine();
}

void Prologue::read_inputs(const StreamedProblem& problem) {
  const auto view_of = [&](std::size_t number) {
    const Term& term = problem.prologue.terms[number];
    return term.kind == Term::Kind::load ? &problem.prologue_inputs[term.index].view() : nullptr;
  };
  is_live_[expression_.results[0]] = true;
  for (std::size_t i = is_live_.size(); i-- > 0;) {
    if (!is_live_[i]) continue;
    Term& term = expression_.terms[i];
    const bool is_signed = is_builtin(term, "signed_nibble");
    const bool unpacks = is_signed || is_builtin(term, "nibble");
    const View* whole = view_of(unpacks ? term.operands[0] : i);
    const View* halves = unpacks ? view_of(term.operands[1]) : nullptr;
    if (whole != nullptr && (!unpacks || (halves != nullptr && halves->is_iota()))) {
      term = {Term::Kind::load, term.dtype, inputs_.size()};
      inputs_.push_back(unpacks ? nibbles_of(*whole, *halves, is_signed) : whole_elements(*whole));
    }
    for (const std::size_t operand : term.operands) is_live_[operand] = true;
  }
}

double Prologue::bytes_of(const PrologueInput& input) const {
  if (input.memory.is_iota()) return 0;
  return static_cast<double>(distinct_elements(shape_, {.strides = input.strides})) *
         static_cast<double>(input.bits) / 8;
}

void Prologue::put_largest_first() {
  if (inputs_.empty()) return;
  const auto largest = std::ranges::max_element(
      inputs_, {}, [&](const PrologueInput& input) { return bytes_of(input); });
  const auto number = static_cast<std::size_t>(largest - inputs_.begin());
  std::swap(inputs_[0], *largest);
  for (Term& term : expression_.terms) {
    if (term.kind == Term::Kind::load && (term.index == 0 || term.index == number))
      term.index = number - term.index;
  }
}

double Prologue::bytes() const {
  double bytes = 0;
  for (const PrologueInput& input : inputs_) bytes += bytes_of(input);
  return bytes;
}

double Prologue::instructions(bool in_pairs) const {
  constexpr double of_affine_pair = 3.5;
  if (in_pairs && affine_) return of_affine_pair / 2;
  double count = 0;
  for (std::size_t i = 0; i < varies_.size(); ++i) {
    const Term& term = expression_.terms[i];
    const bool is_free = origin_of(i) != i && term.dtype != DType::float32;
    if (varies_[i] && !is_free) count += term.functor.cost;
  }
  return count;
}

std::size_t Prologue::origin_of(std::size_t term) const {
  const Term& own = expression_.terms[term];
  if (own.kind != Term::Kind::convert) return term;
  const std::size_t origin = origin_of(own.operands[0]);
  return holds_all_of(own.dtype, expression_.terms[origin].dtype) ? origin : term;
}

std::optional<Prologue::Step> Prologue::as_sum(std::size_t term) const {
  const Term& own = expression_.terms[term];
  const bool subtracts = is_builtin(own, "subtract");
  if (!subtracts && !is_builtin(own, "add")) return std::nullopt;
  if (!varies_[own.operands[1]]) return Step{own.operands[0], {own.operands[1], subtracts}};
  if (subtracts || varies_[own.operands[0]]) return std::nullopt;
  return Step{own.operands[1], {own.operands[0], false}};
}

std::optional<Prologue::Step> Prologue::as_product(std::size_t term) const {
  const Term& own = expression_.terms[term];
  if (!is_builtin(own, "multiply") || own.dtype != DType::float32) return std::nullopt;
  const std::size_t uniform = varies_[own.operands[0]] ? 1 : 0;
  if (varies_[own.operands[uniform]]) return std::nullopt;
  return Step{own.operands[1 - uniform], {own.operands[uniform], false}};
}

std::optional<Prologue::Affine> Prologue::find_affine() const {
  const std::vector<Term>& terms = expression_.terms;
  std::size_t at = expression_.results[0];
  const auto skip_conversions = [&](const auto& is_harmless) {
    while (terms[at].kind == Term::Kind::convert && is_harmless(terms[at].dtype))
      at = terms[at].operands[0];
  };
  const auto is_16_bit = [&](const std::optional<Step>& step) {
    return step && terms[origin_of(step->uniform.term)].dtype == dtype_;
  };
  // The kernel sees to it that the difference is an integer, of no more bits than a code and a
  // sign.
  const auto holds_difference = [&](DType dtype) {
    return is_wide_float(dtype) ||
           (is_signed_integer(dtype) && 8 * bytes_per_element(dtype) > inputs_[0].bits);
  };
  if (!is_half(dtype_) || inputs_.empty() || !is_integer_within(inputs_[0].dtype, 1))
    return std::nullopt;

  Affine affine;
  skip_conversions([&](DType dtype) { return dtype == dtype_ || dtype == DType::float32; });
  if (const std::optional<Step> sum = as_sum(at); is_16_bit(sum) && as_product(sum->varying)) {
    affine.offset = sum->uniform;
    at = sum->varying;
  }
  if (const std::optional<Step> product = as_product(at); is_16_bit(product)) {
    affine.scale = product->uniform;
    at = product->varying;
  }
  skip_conversions(holds_difference);
  if (const std::optional<Step> sum = as_sum(at);
      sum && terms[at].dtype != DType::float64 && holds_difference(terms[at].dtype)) {
    affine.zero = {sum->uniform.term, !sum->uniform.negated};
    at = sum->varying;
    skip_conversions(holds_difference);
  }
  if (terms[at].kind != Term::Kind::load || terms[at].index != 0) return std::nullopt;
  return affine;
}

std::string Prologue::widened(std::size_t term) const {
  const std::size_t origin = origin_of(term);
  const Term& own = expression_.terms[origin];
  if (own.kind == Term::Kind::load &&
      (is_integer_within(own.dtype, 1) || own.dtype == DType::float8_e4m3fn))
    return fmt::format("x{}.widened()", own.index);
  if (own.dtype == DType::float32) return fmt::format("t{}", origin);
  return is_integer_within(own.dtype, 2) ? fmt::format("widen_integer(t{})", origin)
                                         : fmt::format("convert<f32>(t{})", origin);
}

std::string Prologue::write(KernelWriter& writer) const {
  std::vector<std::string> parameters;
  parameters.reserve(inputs_.size());
  for (std::size_t i = 0; i < inputs_.size(); ++i) parameters.push_back(fmt::format("auto x{}", i));
  std::string body;
  for (std::size_t i = 0; i < is_live_.size(); ++i) {
    if (!is_live_[i]) continue;
    const Term& term = expression_.terms[i];
    const bool by_float32 = term.kind == Term::Kind::convert &&
                            (term.dtype == DType::float32 || is_half(term.dtype)) &&
                            size_of(expression_.terms[origin_of(term.operands[0])].dtype) <= 2;
    const std::string definition =
        by_float32 ? fmt::format("const {0} t{1} = convert<{0}>({2});", short_name(term.dtype), i,
                                 widened(term.operands[0]))
                   : writer.definition(expression_, i);
    body += fmt::format("        [[maybe_unused]] {}\n", definition);
  }
  // The kernel rounds it, two at a time where it can.
  std::size_t result = expression_.results[0];
  const Term& last = expression_.terms[result];
  if (last.kind == Term::Kind::convert &&
      (origin_of(result) != result || expression_.terms[last.operands[0]].dtype == DType::float32))
    result = last.operands[0];
  std::string weight = widened(result);
  if (affine_) {
    const auto part = [&](const std::optional<Signed>& given, const char* absent) {
      return given ? (given->negated ? "-" : "") + widened(given->term) : absent;
    };
    weight = fmt::format("Affine<{}, decltype(x0)>{{{}, x0, {}, {}, {}}}", short_name(dtype_),
                         weight, part(affine_->zero, "0.0F"), part(affine_->scale, "1.0F"),
                         part(affine_->offset, "-0.0F"));
  }
  return fmt::format("[&]({}) KILN_INLINE {{\n{}        return {};\n      }}", join(parameters),
                     body, weight);
}

}  // namespace kiln::contraction
