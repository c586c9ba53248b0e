// The arithmetic of an operator's definition: C's, on 64-bit integers, with overflow refused.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace kiln {

class IntegerExpression {
 public:
  static constexpr std::size_t most_letters = 1024;

  /// Gives a name's index among the values, or refuses it. `size(x)` and `sizeof(T)` are names.
  using Resolver = std::function<std::size_t(const std::string& name)>;

  IntegerExpression(std::int64_t constant = 0);
  IntegerExpression(std::string_view text, const Resolver& resolve);

  /// Refuses an overflow, and a division by zero. Like C, it skips a branch that is not taken.
  std::int64_t evaluate(std::span<const std::int64_t> values) const;

  const std::string& text() const { return text_; }
  bool is_constant() const;

 private:
  class Parser;

  /// Nothing, if there is no such integer.
  using Operation = std::optional<std::int64_t> (*)(std::int64_t, std::int64_t);

  struct Term {
    enum class Kind { constant, name, operation, choice };

    Kind kind;
    /// The constant, or the name's index.
    std::int64_t number = 0;
    Operation operation = nullptr;
    /// Earlier terms. A choice has its condition first.
    std::array<std::size_t, 3> operands{};
  };

  std::int64_t evaluate(const Term& term, std::span<const std::int64_t> values) const;

  std::string text_;
  /// The whole is the last.
  std::vector<Term> terms_;
};

}  // namespace kiln
