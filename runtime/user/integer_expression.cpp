#include "runtime/user/integer_expression.h"

#include <algorithm>
#include <bit>
#include <charconv>

#include "runtime/core/error.h"
#include "runtime/core/limits.h"
#include "runtime/core/text.h"
#include "runtime/user/source_text.h"

namespace kiln {
namespace arithmetic {
namespace {

using Int = std::int64_t;
using Result = std::optional<Int>;

Result add(Int a, Int b) { return __builtin_add_overflow(a, b, &a) ? Result() : a; }
Result subtract(Int a, Int b) { return __builtin_sub_overflow(a, b, &a) ? Result() : a; }
Result multiply(Int a, Int b) { return __builtin_mul_overflow(a, b, &a) ? Result() : a; }
Result divide(Int a, Int b) { return b == 0 ? Result() : b == -1 ? subtract(0, a) : a / b; }
Result remainder(Int a, Int b) { return b == 0 ? Result() : b == -1 ? 0 : a % b; }
Result shift_left(Int a, Int b) { return b < 0 || b > 62 ? Result() : multiply(a, Int{1} << b); }
Result shift_right(Int a, Int b) { return b < 0 || b > 63 ? Result() : a >> b; }
Result least(Int a, Int b) { return std::min(a, b); }
Result greatest(Int a, Int b) { return std::max(a, b); }

Result ceil_div(Int a, Int b) {
  const Result quotient = divide(a, b);
  return quotient && *quotient * b != a && (a < 0) == (b < 0) ? *quotient + 1 : quotient;
}

Result round_up(Int a, Int b) {
  const Result quotient = ceil_div(a, b);
  return quotient ? multiply(*quotient, b) : quotient;
}

Result next_power_of_2(Int a, Int /*unused*/) {
  if (a > Int{1} << 62) return std::nullopt;
  return static_cast<Int>(std::bit_ceil(static_cast<std::uint64_t>(std::max<Int>(a, 1))));
}

template <class Function>
Result exactly(Int a, Int b) {
  return static_cast<Int>(Function()(a, b));
}

struct Operator {
  std::string_view sign;
  int precedence;
  /// Null for the two that may skip their second operand.
  Result (*operation)(Int, Int);
};

/// A sign comes before any that it starts with.
// clang-format off
constexpr Operator operators[] = {
    {"||", 1, nullptr}, {"&&", 2, nullptr},
    {"|", 3, exactly<std::bit_or<>>}, {"^", 4, exactly<std::bit_xor<>>}, {"&", 5, exactly<std::bit_and<>>},
    {"==", 6, exactly<std::equal_to<>>}, {"!=", 6, exactly<std::not_equal_to<>>},
    {"<<", 8, shift_left}, {">>", 8, shift_right},
    {"<=", 7, exactly<std::less_equal<>>}, {">=", 7, exactly<std::greater_equal<>>},
    {"<", 7, exactly<std::less<>>}, {">", 7, exactly<std::greater<>>},
    {"+", 9, add}, {"-", 9, subtract},
    {"*", 10, multiply}, {"/", 10, divide}, {"%", 10, remainder}};
// clang-format on

struct Function {
  std::string_view name;
  std::size_t operands;
  Result (*operation)(Int, Int);
};

constexpr Function functions[] = {{"ceil_div", 2, ceil_div},
                                  {"round_up", 2, round_up},
                                  {"min", 2, least},
                                  {"max", 2, greatest},
                                  {"next_power_of_2", 1, next_power_of_2}};

}  // namespace
}  // namespace arithmetic

/// By precedence climbing. Each method adds terms, and returns the index of the last.
class IntegerExpression::Parser {
 public:
  Parser(std::string_view text, const Resolver& resolve)
      : text_(text), rest_(text), resolve_(resolve) {}

  std::vector<Term> parse() && {
    conditional();
    if (!rest_.empty()) refuse("an operator");
    return std::move(terms_);
  }

 private:
  using Kind = Term::Kind;

  [[noreturn]] void refuse(std::string_view wanted) const {
    reject("in {}, expected {} {}", quote(text_), wanted,
           rest_.empty() ? "at the end" : "before " + quote(rest_));
  }

  bool is_next(std::string_view sign) {
    take(rest_, rest_.find_first_not_of(" \t\r\n"));
    return rest_.starts_with(sign);
  }

  bool accept(std::string_view sign) { return is_next(sign) && !take(rest_, sign.size()).empty(); }

  void expect(std::string_view sign) {
    if (!accept(sign)) refuse(quote(sign));
  }

  std::string word() {
    is_next("");
    return std::string(take_while(rest_, is_word_letter));
  }

  std::size_t add(const Term& term) {
    terms_.push_back(term);
    return terms_.size() - 1;
  }
  std::size_t constant(std::int64_t number) { return add({Kind::constant, number}); }
  std::size_t apply(Operation operation, std::size_t a, std::size_t b) {
    return add({Kind::operation, 0, operation, {a, b}});
  }
  std::size_t choose(std::size_t condition, std::size_t a, std::size_t b) {
    return add({Kind::choice, 0, nullptr, {condition, a, b}});
  }

  std::size_t conditional() {
    if (++depth_ > limits::nesting)
      fail(ErrorKind::limit, "{} is nested past the limit of {}", quote(text_), limits::nesting);
    std::size_t result = binary(1);
    if (accept("?")) {
      const std::size_t if_so = conditional();
      expect(":");
      result = choose(result, if_so, conditional());
    }
    --depth_;
    return result;
  }

  std::size_t binary(int least_precedence) {
    using arithmetic::operators;
    for (std::size_t left = unary();;) {
      const auto* next = std::ranges::find_if(operators, [&](auto op) { return is_next(op.sign); });
      if (next == std::end(operators) || next->precedence < least_precedence) return left;
      accept(next->sign);
      const std::size_t right = binary(next->precedence + 1);
      if (next->operation != nullptr) {
        left = apply(next->operation, left, right);
        continue;
      }
      const std::size_t truth = apply(arithmetic::exactly<std::logical_and<>>, right, constant(1));
      left =
          next->sign == "&&" ? choose(left, truth, constant(0)) : choose(left, constant(1), truth);
    }
  }

  std::size_t unary() {
    const bool negates = accept("-");
    if (!negates && !accept("!")) return primary();
    const std::size_t operand = unary();
    return apply(negates ? arithmetic::subtract : arithmetic::exactly<std::equal_to<>>, constant(0),
                 operand);
  }

  std::size_t primary() {
    if (accept("(")) {
      const std::size_t inner = conditional();
      expect(")");
      return inner;
    }
    std::string name = word();
    if (name.empty()) refuse("a number or a name");
    if (name[0] >= '0' && name[0] <= '9') return constant(number(name));
    if (accept("(")) {
      if (name != "size" && name != "sizeof") return call(name);
      name += "(" + word() + ")";
      expect(")");
    }
    return add({Kind::name, static_cast<std::int64_t>(resolve_(name))});
  }

  std::int64_t number(std::string_view digits) const {
    const bool is_hex = digits.starts_with("0x");
    std::int64_t value = 0;
    const char* const end = digits.data() + digits.size();
    const auto parsed =
        std::from_chars(digits.data() + (is_hex ? 2 : 0), end, value, is_hex ? 16 : 10);
    const bool is_octal_in_c = !is_hex && digits.size() > 1 && digits[0] == '0';
    if (is_octal_in_c || parsed.ec != std::errc() || parsed.ptr != end || rest_.starts_with('.'))
      reject("in {}, a number must be an integer of 64 bits, in plain digits", quote(text_));
    return value;
  }

  std::size_t call(std::string_view name) {
    std::vector<std::string_view> names = {"size", "sizeof"};
    for (const arithmetic::Function& function : arithmetic::functions) {
      names.push_back(function.name);
      if (function.name != name) continue;
      const std::size_t first = conditional();
      if (function.operands == 2) expect(",");
      const std::size_t second = function.operands == 2 ? conditional() : constant(0);
      expect(")");
      return apply(function.operation, first, second);
    }
    reject_unknown("function", name, names);
  }

  std::string_view text_;
  std::string_view rest_;
  const Resolver& resolve_;
  std::vector<Term> terms_;
  std::size_t depth_ = 0;
};

IntegerExpression::IntegerExpression(std::int64_t constant)
    : text_(std::to_string(constant)), terms_{{Term::Kind::constant, constant}} {}

IntegerExpression::IntegerExpression(std::string_view text, const Resolver& resolve) {
  if (text.size() > most_letters)
    fail(ErrorKind::limit, "an expression is past the limit of {} characters", most_letters);
  text_ = text;
  terms_ = Parser(text, resolve).parse();
}

bool IntegerExpression::is_constant() const {
  return std::ranges::count(terms_, Term::Kind::name, &Term::kind) == 0;
}

std::int64_t IntegerExpression::evaluate(std::span<const std::int64_t> values) const {
  return evaluate(terms_.back(), values);
}

std::int64_t IntegerExpression::evaluate(const Term& term,
                                         std::span<const std::int64_t> values) const {
  const auto operand = [&](std::size_t i) { return evaluate(terms_[term.operands.at(i)], values); };
  switch (term.kind) {
    case Term::Kind::constant: return term.number;
    case Term::Kind::name: return values[static_cast<std::size_t>(term.number)];
    case Term::Kind::choice: return operand(operand(0) != 0 ? 1 : 2);
    case Term::Kind::operation: break;
  }
  const std::int64_t a = operand(0);
  const std::int64_t b = operand(1);
  if (const std::optional<std::int64_t> result = term.operation(a, b)) return *result;
  reject("{} divides by zero or overflows, with the operands {} and {}", quote(text_), a, b);
}

}  // namespace kiln
