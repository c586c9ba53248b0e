#include "runtime/families/attention/score_writer.h"

#include "runtime/core/dtype.h"
#include "runtime/core/text.h"
#include "runtime/families/attention/heads.h"

namespace kiln::attention {
namespace {

class ScoreWriter {
 public:
  ScoreWriter(KernelWriter& writer, const ScoreFunction& function, std::span<const Placed> inputs,
              const std::optional<DenseLoad>& staged)
      : writer_(writer),
        function_(function),
        expression_{function.terms, function.numbers},
        tensors_(inputs.last(function.captured_tensors)),
        staged_(staged) {}

  /// A lambda of a product and its place.
  std::string of_place(std::size_t result) const {
    const std::string more =
        staged_ ? fmt::format(", {} x5", short_name(staged_->tensor.view.dtype)) : "";
    return fmt::format(
        "[&]({} x0, i32 x1, i32 x2, i32 x3, i32 x4{}) KILN_INLINE {{\n{}        return t{};\n      "
        "}}",
        short_name(function_.terms[result].dtype), more, statements({result}), result);
  }

  std::string band() const {
    std::vector<std::size_t> results;
    std::string assignments;
    for (std::size_t bound = 0; bound < function_.band.size(); ++bound) {
      const std::optional<std::size_t> term = function_.band.at(bound);
      if (!term) continue;
      results.push_back(*term);
      assignments += fmt::format("        y{} = t{};\n", bound, *term);
    }
    return fmt::format(
        "[&](i32 x1, i64& y0, i64& y1, i64& y2, i64& y3) KILN_INLINE {{\n{}{}      }}",
        statements(results), assignments);
  }

 private:
  bool is_staged(std::size_t term) const { return staged_ && staged_->term == term; }

  /// Those that define the results, and the terms that they need.
  std::string statements(const std::vector<std::size_t>& results) const {
    const std::vector<ScalarTerm>& terms = function_.terms;
    std::vector<bool> needed(terms.size());
    for (const std::size_t result : results) needed[result] = true;
    for (std::size_t term = terms.size(); term-- > 0;) {
      if (is_staged(term)) continue;
      for (const std::size_t operand : terms[term].operands)
        needed[operand] = needed[operand] || needed[term];
    }
    std::string text;
    for (std::size_t term = 0; term < terms.size(); ++term) {
      if (needed[term]) text += fmt::format("        {}\n", definition(term));
    }
    return text;
  }

  std::string definition(std::size_t number) const {
    const ScalarTerm& term = function_.terms[number];
    if (term.kind != ScalarTerm::Kind::load || term.operands.empty())
      return writer_.definition(expression_, number);
    if (is_staged(number)) return fmt::format("const {} t{} = x5;", short_name(term.dtype), number);
    const bool is_computed = !function_.terms[term.operands.back()].operands.empty();
    return fmt::format("const {} t{} = *{}.{}(t{});", short_name(term.dtype), number,
                       write_input(writer_, tensors_[term.index]), is_computed ? "look_up" : "at",
                       join(term.operands, ", t"));
  }

  KernelWriter& writer_;
  const ScoreFunction& function_;
  Expression expression_;
  std::span<const Placed> tensors_;
  std::optional<DenseLoad> staged_;
};

}  // namespace

std::string write_scoring(KernelWriter& writer, const ScoreFunction& function,
                          std::span<const Placed> inputs, const std::optional<DenseLoad>& staged) {
  const ScoreWriter scores(writer, function, inputs, staged);
  const std::vector arguments = {
      scores.of_place(function.score), scores.band(),
      function.factor ? writer.number(function.numbers[function.terms[*function.factor].index])
                      : "1"};
  const bool starts = function.band[ScoreFunction::start] || function.band[ScoreFunction::lowest];
  return fmt::format("scoring<{}, {}>({})", function.factor.has_value(), starts, join(arguments));
}

std::string write_derivative(KernelWriter& writer, const ScoreFunction& function,
                             std::span<const Placed> inputs) {
  const std::vector arguments = {
      writer.number(function.numbers[function.terms[function.gain.value()].index]),
      function.slope ? ScoreWriter(writer, function, inputs, {}).of_place(*function.slope) : "0"};
  const bool is_plain = function.terms[function.score].kind == ScalarTerm::Kind::load;
  return fmt::format("derivative<{}, {}>({})", is_plain, function.slope.has_value(),
                     join(arguments));
}

}  // namespace kiln::attention
