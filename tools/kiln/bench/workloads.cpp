#include "bench/workloads.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numbers>

namespace kiln::tool {
namespace {

using nlohmann::json;
using In = Workload::Inputs;
using Index = std::int64_t;

constexpr Index many = Index{1} << 26;

json normal(const char* dtype, const Dims& shape) {
  return {{"dtype", dtype}, {"shape", shape}, {"random", json::object()}};
}

json uniform(const char* dtype, const Dims& shape, Index low, Index high) {
  return {{"dtype", dtype}, {"shape", shape}, {"random", {{"low", low}, {"high", high}}}};
}

json with(json tensor, const char* key, const json& value) {
  tensor[key] = value;
  return tensor;
}

std::string call(const char* op, std::vector<json> inputs,
                 const json& attributes = json::object()) {
  int seed = 0;
  for (json& input : inputs) input["random"]["seed"] = ++seed;
  return json{{"op", op}, {"inputs", inputs}, {"attrs", attributes}}.dump();
}

double sum_of_two(In x, Index i) { return x[0][i] + x[1][i]; }

}  // namespace

std::vector<Workload> reference_workloads(Index shrink) {
  const Index m = many / shrink;
  const auto outer = [&](Index extent) { return std::max<Index>(extent / shrink, 1); };
  return {
      {"add_f32", call("add", {normal("f32", {m}), normal("f32", {m})}), sum_of_two},
      {"abs_i8", call("abs", {uniform("i8", {4 * m}, -100, 100)}),
       [](In x, Index i) { return std::abs(x[0][i]); }},
      {"gelu_bf16", call("gelu", {normal("bf16", {2 * m})}),
       [](In x, Index i) { return x[0][i] * std::erfc(-x[0][i] / std::numbers::sqrt2) / 2; }},
      {"add_misaligned_f16",
       call("add", {with(normal("f16", {2 * m}), "align", 2), normal("f16", {2 * m})}), sum_of_two},
      {"add_mixed_f16_f32", call("add", {normal("f16", {m}), normal("f32", {m})}), sum_of_two},
      {"bias_nchw_f16",
       call("add", {normal("f16", {outer(128), 256, 56, 56}), normal("f16", {1, 256, 1, 1})}),
       [](In x, Index i) { return x[0][i] + x[1][i / 56 / 56 % 256]; }},
      {"maximum_outer_f32",
       call("maximum", {normal("f32", {outer(8192), 1}), normal("f32", {1, 8192})}),
       [](In x, Index i) { return std::max(x[0][i / 8192], x[1][i % 8192]); }},
      {"floor_divide_i32",
       call("floor_divide", {uniform("i32", {m}, -1000000, 1000000), uniform("i32", {m}, 1, 999)}),
       [](In x, Index i) { return std::floor(x[0][i] / x[1][i]); }},
      {"pow_f32", call("pow", {uniform("f32", {m}, 0, 3), normal("f32", {m})}),
       [](In x, Index i) { return std::pow(x[0][i], x[1][i]); }},
      {"reverse_inner_f16",
       call("reverse", {normal("f16", {outer(128), 3, 512, 512})}, {{"axes", 3}}),
       [](In x, Index i) { return x[0][i - i % 512 + (511 - i % 512)]; }},
  };
}

Workload copy_workload(Index shrink) {
  return {"copy", call("copy", {uniform("i32", {4 * many / shrink}, 0, 1 << 30)}),
          [](In x, Index i) { return x[0][i]; }};
}

}  // namespace kiln::tool
