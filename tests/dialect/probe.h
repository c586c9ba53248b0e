// What the dialect's tests share: a kernel made from a list of expressions, and the GPU targets.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <map>
#include <random>

#include "runtime/backends/compiler.h"
#include "runtime/backends/dialect.h"
#include "runtime/core/text.h"
#include "tests/support/with_compiler.h"

namespace kiln::test {

using Bits = std::uint64_t;
using Column = std::vector<Bits>;

template <class T>
Bits bits_of(T value) {
  Bits bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  return bits;
}

template <class T>
T from_bits(Bits bits) {
  T value;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

/// A kernel in which thread `t` evaluates each expression. PROBE_INPUT(T, j) is its input j.
struct Probe {
  std::string prelude{};
  /// Statements that come before the expressions.
  std::string setup{};
  std::vector<std::string> expressions{};

  Source source() const {
    std::string text = prelude + R"(
      #define PROBE_INPUT(T, j) probe_cast<T>(inputs[(j) * threads + t])
      template <class To, class From>
      __device__ To probe_cast(From from) {
        To to{};
        memcpy(&to, &from, sizeof to < sizeof from ? sizeof to : sizeof from);
        return to;
      }
      __global__ void probe(const unsigned long long* inputs, unsigned long long* results) {
        const unsigned threads = gridDim.x * blockDim.x, t = blockIdx.x * blockDim.x + threadIdx.x;
      )" + setup;
    for (std::size_t i = 0; i < expressions.size(); ++i) {
      text += fmt::format("\nresults[{} * threads + t] = probe_cast<unsigned long long>({});", i,
                          expressions[i]);
    }
    return {.source = text + "\n}", .kernels = {"probe"}};
  }

  /// The bits of each expression in each thread. A column's length is a multiple of 128.
  std::vector<Column> run(const Runtime& runtime, const std::vector<Column>& inputs) const {
    const std::int64_t threads = std::ssize(inputs.front());
    Column flat;
    for (const Column& column : inputs) flat.insert(flat.end(), column.begin(), column.end());
    const Tensor results = runtime.empty({DType::uint64, {std::ssize(expressions) * threads}});
    runtime.compile(source()).function("probe").launch(
        {.grid = threads / 128, .block = 128}, runtime.tensor(flat, {std::ssize(flat)}), results);
    flat = results.to_vector<Bits>();
    std::vector<Column> columns;
    for (auto at = flat.begin(); at != flat.end(); at += threads)
      columns.emplace_back(at, at + threads);
    return columns;
  }
};

template <class Rows>
std::vector<std::string> expressions_of(const Rows& rows) {
  std::vector<std::string> expressions;
  for (const auto& row : rows) expressions.emplace_back(row.expression);
  return expressions;
}

/// What a thread should get from an expression.
struct PerThread {
  std::string expression;
  std::function<Bits(unsigned t)> expected;
};

inline void expect_per_thread(const Runtime& runtime, Probe probe,
                              const std::vector<PerThread>& rows, const Column& input) {
  probe.expressions = expressions_of(rows);
  const std::vector<Column> results = probe.run(runtime, {input});
  for (std::size_t i = 0; i < rows.size(); ++i) {
    Column expected;
    for (unsigned t = 0; t < input.size(); ++t) expected.push_back(rows[i].expected(t));
    EXPECT_EQ(results[i], expected) << rows[i].expression;
  }
}

/// Compiles each expression with only the parts of the built-ins that its own words bring.
inline void expect_no_include_is_needed(const Probe& probe) {
  std::map<std::string, Probe> by_parts;
  for (const std::string& expression : probe.expressions) {
    const auto at = by_parts.try_emplace(builtins_for({.source = expression}),
                                         Probe{probe.prelude, probe.setup});
    at.first->second.expressions.push_back(expression);
  }
  const Runtime runtime(options_for("host"));
  for (const auto& group : by_parts) {
    Source source = group.second.source();
    source.options = {"-O0"};
    EXPECT_EQ(error_of([&] { runtime.compile(source); }), "no error") << group.first;
  }
}

inline Column seeded_column(std::size_t count, Bits below) {
  std::mt19937_64 random(count + below);
  Column column(count);
  for (Bits& item : column) item = random() % below;
  return column;
}

class ForTarget : public WithCompiler {
 protected:
  /// Empty, or the compiler's log.
  static std::string errors_in(const Source& source) {
    try {
      find_compiler(target().backend)->compile(source, target());
    } catch (const CompileError& error) {
      return error.log();
    }
    return "";
  }
};

#define KILN_FOR_TARGETS(suite, ...)                              \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::Values(__VA_ARGS__), \
                           [](const auto& each) { return each.param; })

/// Skipped without an NVIDIA GPU.
class HostAndCuda : public testing::Test {
 protected:
  void SetUp() override {
    if (error_of([&] { cuda_.emplace(options_for("cuda")); }).starts_with("unavailable"))
      GTEST_SKIP() << "there is no cuda device";
  }

  const Runtime& host() const { return host_; }
  const Runtime& cuda() const { return cuda_.value(); }

 private:
  Runtime host_{options_for("host")};
  std::optional<Runtime> cuda_;
};

}  // namespace kiln::test
