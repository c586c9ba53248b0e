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
using Names = std::vector<std::string>;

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

/// Inputs are named `a`, `b` and so on. A step is its operator, inputs, outputs and attributes.
std::string graph(const std::vector<json>& inputs,
                  const std::vector<std::tuple<const char*, Names, Names, json>>& steps) {
  json request;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    json& input = request["inputs"][std::string(1, static_cast<char>('a' + i))] = inputs[i];
    input["random"]["seed"] = i;
  }
  for (const auto& [op, from, to, attributes] : steps)
    request["ops"].push_back(
        {{"op", op}, {"inputs", from}, {"outputs", to}, {"attrs", attributes}});
  return request.dump();
}

template <class Term>
double sum_over(Index count, Term term) {
  double sum = 0;
  for (Index i = 0; i < count; ++i) sum += term(i);
  return sum;
}

double swiglu(In x, Index i) {
  const Index half = x[0].extent(1) / 2;
  const Index at = i / half * 2 * half + i % half;
  return x[0][at] / (1 + std::exp(-x[0][at])) * x[0][at + half];
}

double argmax_of_row(In x, Index row) {
  const Index length = x[0].extent(1);
  Index best = 0;
  for (Index i = 1; i < length; ++i)
    best = x[0][row * length + i] > x[0][row * length + best] ? i : best;
  return static_cast<double>(best);
}

double softmax(In x, Index i) {
  const Index length = x[0].extent(1);
  return std::exp(x[0][i]) /
         sum_over(length, [&](Index j) { return std::exp(x[0][i - i % length + j]); });
}

double add_rms_norm(In x, Index i) {
  const Index length = x[0].extent(1);
  const double squares = sum_over(length, [&](Index j) {
    return std::pow(x[0][i - i % length + j] + x[1][i - i % length + j], 2);
  });
  return (x[0][i] + x[1][i]) / std::sqrt(squares / static_cast<double>(length) + 1e-6) *
         x[2][i % length];
}

double max_pool(In x, Index i) {
  double best = -HUGE_VAL;
  for (Index tap = 0; tap < 9; ++tap) {
    const Index row = i / 56 % 56 * 2 + tap / 3 - 1;
    const Index column = i % 56 * 2 + tap % 3 - 1;
    if (row >= 0 && column >= 0)
      best = std::max(best, x[0][(i / 56 / 56 * 112 + row) * 112 + column]);
  }
  return best;
}

double sum_of_two(In x, Index i) { return x[0][i] + x[1][i]; }

}  // namespace

std::vector<Workload> reference_workloads(Index shrink) {
  const Index m = many / shrink;
  const auto outer = [&](Index extent) { return std::max<Index>(extent / shrink, 1); };
  return {
      {"add_f32", call("add", {normal("float32", {m}), normal("float32", {m})}), sum_of_two},
      {"abs_i8", call("abs", {uniform("int8", {4 * m}, -100, 100)}),
       [](In x, Index i) { return std::abs(x[0][i]); }},
      {"gelu_bf16", call("gelu", {normal("bfloat16", {2 * m})}),
       [](In x, Index i) { return x[0][i] * std::erfc(-x[0][i] / std::numbers::sqrt2) / 2; }},
      {"add_misaligned_f16",
       call("add", {with(normal("float16", {2 * m}), "align", 2), normal("float16", {2 * m})}),
       sum_of_two},
      {"add_mixed_f16_f32", call("add", {normal("float16", {m}), normal("float32", {m})}),
       sum_of_two},
      {"bias_nchw_f16",
       call("add",
            {normal("float16", {outer(128), 256, 56, 56}), normal("float16", {1, 256, 1, 1})}),
       [](In x, Index i) { return x[0][i] + x[1][i / 56 / 56 % 256]; }},
      {"maximum_outer_f32",
       call("maximum", {normal("float32", {outer(8192), 1}), normal("float32", {1, 8192})}),
       [](In x, Index i) { return std::max(x[0][i / 8192], x[1][i % 8192]); }},
      {"add_transposed_f32",
       graph({normal("float32", {outer(8192), 8192}), normal("float32", {8192, outer(8192)})},
             {{"transpose", {"b"}, {"t"}, {{"axes", {1, 0}}}}, {"add", {"a", "t"}, {"y"}, {}}}),
       [](In x, Index i) { return x[0][i] + x[1][i % 8192 * x[1].extent(1) + i / 8192]; }},
      {"floor_divide_i32",
       call("floor_divide",
            {uniform("int32", {m}, -1000000, 1000000), uniform("int32", {m}, 1, 999)}),
       [](In x, Index i) { return std::floor(x[0][i] / x[1][i]); }},
      {"pow_f32", call("pow", {uniform("float32", {m}, 0, 3), normal("float32", {m})}),
       [](In x, Index i) { return std::pow(x[0][i], x[1][i]); }},
      {"swiglu_bf16",
       graph({normal("bfloat16", {outer(8192), 22016})},
             {{"split", {"a"}, {"gate", "up"}, {{"axis", 1}, {"parts", 2}}},
              {"silu", {"gate"}, {"s"}, {}},
              {"multiply", {"s", "up"}, {"y"}, {}}}),
       swiglu},
      {"reverse_inner_f16",
       call("reverse", {normal("float16", {outer(128), 3, 512, 512})}, {{"axes", Dims{3}}}),
       [](In x, Index i) { return x[0][i - i % 512 + (511 - i % 512)]; }},
      {"nchw_to_nhwc_f16",
       call("transpose", {normal("float16", {outer(128), 256, 56, 56})}, {{"axes", {0, 2, 3, 1}}}),
       [](In x, Index i) {
         return x[0][(i / 256 / 3136 * 256 + i % 256) * 3136 + i / 256 % 3136];
       }},
      {"nhwc_to_nchw_u8",
       call("transpose", {uniform("uint8", {outer(32), 1080, 1920, 3}, 0, 255)},
            {{"axes", {0, 3, 1, 2}}}),
       [](In x, Index i) {
         const Index pixels = x[0].extent(1) * x[0].extent(2);
         return x[0][(i / pixels / 3 * pixels + i % pixels) * 3 + i / pixels % 3];
       }},
      {"concat_inner_f16",
       call("concat",
            {normal("float16", {outer(1 << 19), 128}), normal("float16", {outer(1 << 19), 64})},
            {{"axis", 1}}),
       [](In x, Index i) {
         return i % 192 < 128 ? x[0][i / 192 * 128 + i % 192] : x[1][i / 192 * 64 + i % 192 - 128];
       }},
      {"gather_rows_f16",
       call("gather",
            {normal("float16", {outer(1 << 20), 256}),
             uniform("int32", {outer(1 << 18)}, 0, outer(1 << 20))},
            {{"axis", 0}}),
       [](In x, Index i) { return x[0][static_cast<Index>(x[1][i / 256]) * 256 + i % 256]; }},
      {"sum_all_f32", call("sum", {normal("float32", {2 * m})}, {{"axes", Dims{0}}}),
       [](In x, Index /*i*/) { return sum_over(x[0].size(), [&](Index j) { return x[0][j]; }); },
       0.05},
      {"sum_columns_f32",
       call("sum", {normal("float32", {outer(1 << 17), 1024})}, {{"axes", Dims{0}}}),
       [](In x, Index i) {
         return sum_over(x[0].extent(0), [&](Index j) { return x[0][j * 1024 + i]; });
       },
       2e-3},
      {"sum_short_rows_f32",
       call("sum", {normal("float32", {outer(1 << 23), 12})}, {{"axes", Dims{1}}}),
       [](In x, Index i) { return sum_over(12, [&](Index j) { return x[0][i * 12 + j]; }); }, 4e-6},
      {"argmax_rows_f16", call("argmax", {normal("float16", {outer(2048), 50257})}, {{"axis", 1}}),
       argmax_of_row},
      {"softmax_4096_bf16",
       call("softmax", {normal("bfloat16", {outer(16384), 4096})}, {{"axis", 1}}), softmax},
      {"softmax_50257_f16",
       call("softmax", {normal("float16", {outer(2048), 50257})}, {{"axis", 1}}), softmax},
      {"add_rms_norm_bf16",
       graph({normal("bfloat16", {outer(16384), 4096}), normal("bfloat16", {outer(16384), 4096}),
              normal("bfloat16", {4096})},
             {{"add", {"a", "b"}, {"h"}, {}}, {"rms_norm", {"h", "c"}, {"y"}, {}}}),
       add_rms_norm},
      {"max_pool_3x3s2_f16",
       call("max_pool", {normal("float16", {outer(128), 64, 112, 112})},
            {{"kernel", 3}, {"strides", 2}, {"pads", 1}}),
       max_pool},
  };
}

Workload copy_workload(Index shrink) {
  return {"copy", call("copy", {uniform("int32", {4 * many / shrink}, 0, 1 << 30)}),
          [](In x, Index i) { return x[0][i]; }};
}

}  // namespace kiln::tool
