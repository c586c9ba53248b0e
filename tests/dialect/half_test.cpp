// <cuda_fp16.h> and <cuda_bf16.h>, against long double and against NVIDIA's own.

#include <algorithm>
#include <cmath>

#include "tests/dialect/probe.h"

namespace kiln::test {
namespace {

using Wide = long double;

struct HalfFormat {
  /// As in the functions' names, and the type.
  std::string word, type;
  int fraction_bits, bias;

  Wide value_of(Bits bits) const {
    const int exponent = static_cast<int>((bits & 0x7fff) >> fraction_bits);
    const Wide fraction = std::ldexp(Wide(bits % (1 << fraction_bits)), -fraction_bits);
    const Wide size = exponent > 2 * bias ? (fraction == 0 ? INFINITY : NAN)
                      : exponent == 0     ? std::ldexp(fraction, 1 - bias)
                                          : std::ldexp(1 + fraction, exponent - bias);
    return (bits & 0x8000) != 0 ? -size : size;
  }

  /// `whole` rounds to an integer, in the direction that is wanted.
  Wide rounded(Wide x, Wide (*whole)(Wide) = nearbyintl) const {
    if (x == 0 || !std::isfinite(x)) return x;
    const int unit = std::max(std::ilogb(x), 1 - bias) - fraction_bits;
    const Wide result = std::ldexp(whole(std::ldexp(x, -unit)), unit);
    const Wide largest = std::ldexp(2 - std::ldexp(1.0L, -fraction_bits), bias);
    if (std::abs(result) <= largest) return result;
    return std::copysign(whole(std::copysign(0.75L, x)) == 0 ? largest : INFINITY, x);
  }

  /// @ stands for the word.
  Probe probe(const std::vector<std::string>& expressions, const std::string& first = "") const {
    Probe result = {
        .prelude = fmt::format("{0}#include <cuda_bf16.h>\nusing H = {1};\nusing H2 = {1}2;\n",
                               first, type),
        .setup = R"(
      const H a = PROBE_INPUT(H, 0), b = PROBE_INPUT(H, 1), c = PROBE_INPUT(H, 2);
      const H2 A = PROBE_INPUT(H2, 0), B = PROBE_INPUT(H2, 1), C = PROBE_INPUT(H2, 2);
      const double d = PROBE_INPUT(double, 3);
      const float f = d;
      const long long n = PROBE_INPUT(long long, 4);
      H m;
      H2 M;)"};
    for (std::string expression : expressions) {
      for (std::size_t at = 0; (at = expression.find('@')) != std::string::npos;)
        expression.replace(at, 1, word);
      result.expressions.push_back(expression);
    }
    return result;
  }

  /// With seed 0, `a` takes each value in turn.
  std::vector<Column> inputs(std::size_t count, int seed) const {
    std::mt19937_64 random(seed);
    const Bits one = Bits(bias) << fraction_bits;
    const Bits infinity = Bits(2 * bias + 1) << fraction_bits;
    const Bits specials[] = {0,     1, one - 1, one, one + 1, infinity - 1, infinity, infinity + 1,
                             0x7fff};
    const auto like = [&](Bits other) -> Bits {
      const Bits sign = random() & 0x8000;
      switch (random() % 8) {
        case 0: return sign | specials[random() % std::size(specials)];
        case 1: return sign ^ other;
        case 2: return sign | (one + random() % (8 << fraction_bits) - (4 << fraction_bits));
        case 3:
        case 4: return sign ^ other ^ random() % (4 << fraction_bits);
        default: return random() & 0xffff;
      }
    };
    std::vector<Column> columns(5);
    for (Bits t = 0; t < count; ++t) {
      const Bits a = seed == 0 ? t : like(random() & 0xffff);
      columns[0].push_back(a | (seed == 0 ? a ^ 0x5555 : like(a)) << 16);
      for (int j = 1; j < 3; ++j) {
        const Bits low = like(a);
        columns[j].push_back(low | like(columns[0].back() >> 16) << 16);
      }
      // On a tie, or so near one that rounding to float first would land on it.
      const Wide tie = (value_of(a) + value_of(a ^ 1)) / 2;
      const Wide nudges[] = {1, 1 + 0x1p-40L, 1 - 0x1p-40L, 1.001L, 300};
      columns[3].push_back(bits_of(static_cast<double>(tie * nudges[random() % 5])));
      const auto integer =
          static_cast<std::int64_t>(random() % 2 == 0 ? random() : random() << 54 | 1ULL << 33);
      columns[4].push_back(integer >> random() % 64);
    }
    return columns;
  }
};

const HalfFormat half_formats[] = {{"half", "__half", 10, 15},
                                   {"bfloat16", "__nv_bfloat16", 7, 127}};

struct HalfOperands {
  Wide a, b, c;
  double d;
  std::int64_t n;
};

/// An expression that gives a half, and the number that it rounds.
struct Rounded {
  std::string expression;
  std::function<Wide(const HalfOperands&)> exact;
  Wide (*whole)(Wide) = nearbyintl;
};

#define KILN_OF(...)                                        \
  [](const HalfOperands& operands) -> Wide {                \
    [[maybe_unused]] const auto [a, b, c, d, n] = operands; \
    return __VA_ARGS__;                                     \
  }

/// Even long double can lose a small addend, which decides a tie.
Wide fused(Wide a, Wide b, Wide c) {
  const Wide sum = a * b + c;
  return sum == a * b && c != 0 && std::isfinite(sum) ? std::nextafter(sum, c * INFINITY) : sum;
}

std::vector<Rounded> half_arithmetic() {
  return {{"a + b", KILN_OF(a + b)},
          {"(A - B).x", KILN_OF(a - b)},
          {"__hmul2(__lowhigh2highlow(A), __low2@2(B)).y", KILN_OF(a * b)},
          {"(m = a, m /= b)", KILN_OF(a / b)},
          {"(m = a, ++m)", KILN_OF(a + 1)},
          {"-__habs(a)", KILN_OF(-std::abs(a))},
          {"__hfma(a, b, c)", KILN_OF(fused(a, b, c))},
          {"__hfma2_relu(A, B, C).x", KILN_OF(fused(a, b, c) <= 0 ? 0 : fused(a, b, c))},
          {"__hadd_sat(a, b)", KILN_OF(a + b > 0 ? std::fmin(a + b, 1) : 0)},
          {"__hmax(a, b) + H(0)", KILN_OF(std::fmax(a, b) + 0)},
          {"__hmin_nan(a, b) + H(0)", KILN_OF(std::isunordered(a, b) ? NAN : std::fmin(a, b) + 0)},
          {"H((a < b) + 2 * (a != b) + 4 * __hne(a, b) + 8 * __hgeu(a, b))",
           KILN_OF((a < b) + 2 * (a != b) + 4 * std::islessgreater(a, b) + 8 * !(a < b))},
          {"__hle2(A, B).x", KILN_OF(a <= b)},
          {"H(__hisinf(a))", KILN_OF(std::isinf(a) ? std::copysign(1, a) : 0)},
          {"H(d)", KILN_OF(d)},
          {"__floats2@2_rn(1, f).y", KILN_OF(static_cast<float>(d))},
          {"__float2@_rd(f)", KILN_OF(static_cast<float>(d)), floorl},
          {"__float2@_ru(f)", KILN_OF(static_cast<float>(d)), ceill},
          {"__float2@_rz(f)", KILN_OF(static_cast<float>(d)), truncl},
          {"H(n)", KILN_OF(n)},
          {"H(a < b)", KILN_OF(a < b)},
          {"__int2@_rn(n)", KILN_OF(static_cast<int>(n))},
          {"__uint2@_ru(n)", KILN_OF(static_cast<unsigned>(n)), ceill},
          {"__ull2@_rz(n)", KILN_OF(static_cast<Bits>(n)), truncl},
          {"H(__@2short_rd(a))",
           KILN_OF(a != a ? 0 : std::clamp<Wide>(std::floor(a), -32768, 32767) + 0)},
          {"H(static_cast<unsigned char>(a))", KILN_OF(a >= 1 ? std::fmin(std::trunc(a), 255) : 0)},
          {"__shfl_xor_sync(~0U, __shfl_xor_sync(~0U, A, 1), 1).x", KILN_OF(a)},
          {"__ldg(reinterpret_cast<const H*>(inputs + t))", KILN_OF(a)}};
}

std::vector<Rounded> half_math() {
  return {{"hrint(a)", KILN_OF(std::nearbyint(a))},
          {"h2floor(A).x", KILN_OF(std::floor(a))},
          {"hrcp(a)", KILN_OF(1 / a)},
          {"hsqrt(a)", KILN_OF(std::sqrt(a))},
          {"hrsqrt(a)", KILN_OF(1 / std::sqrt(a))},
          {"hexp(a)", KILN_OF(std::exp(a))},
          {"hexp2(a)", KILN_OF(std::exp2(a))},
          {"hexp10(a)", KILN_OF(std::pow(10.0L, a))},
          {"hlog(a)", KILN_OF(std::log(a))},
          {"hlog2(a)", KILN_OF(std::log2(a))},
          {"hlog10(a)", KILN_OF(std::log10(a))},
          {"hsin(a)", KILN_OF(std::sin(a))},
          {"h2cos(A).x", KILN_OF(std::cos(a))},
          {"htanh(a)", KILN_OF(std::tanh(a))}};
}

#undef KILN_OF

void expect_rounded(const Runtime& runtime, const HalfFormat& format,
                    const std::vector<Rounded>& rows, const std::vector<Column>& in) {
  const std::vector<Column> results = format.probe(expressions_of(rows)).run(runtime, in);
  std::vector<HalfOperands> operands;
  for (std::size_t t = 0; t < in[0].size(); ++t) {
    operands.push_back({format.value_of(in[0][t]), format.value_of(in[1][t]),
                        format.value_of(in[2][t]), from_bits<double>(in[3][t]),
                        from_bits<std::int64_t>(in[4][t])});
  }
  for (std::size_t row = 0; row < rows.size(); ++row) {
    for (std::size_t t = 0; t < operands.size(); ++t) {
      const Wide got = format.value_of(results[row][t]);
      const Wide wanted = format.rounded(rows[row].exact(operands[t]), rows[row].whole);
      if (std::isnan(got) ? std::isnan(wanted)
                          : got == wanted && std::signbit(got) == std::signbit(wanted))
        continue;
      const auto [a, b, c, d, n] = operands[t];
      ADD_FAILURE() << fmt::format("{} is {} and not {}, of {} a {} b {} c {} d {} n {}",
                                   rows[row].expression, got, wanted, format.word, a, b, c, d, n);
      break;
    }
  }
}

/// A call of each function and operator that has one result for a thread.
std::vector<std::string> every_half_function() {
  std::vector<std::string> calls;
  const auto add = [&](std::string_view names, std::string_view forms) {
    for (const std::string& name : split(names, " ")) {
      for (const std::string& form : split(forms, ";"))
        calls.push_back(fmt::format(fmt::runtime(form), name));
    }
  };
  add("ceil floor rint trunc rcp sqrt rsqrt exp exp2 exp10 log log2 log10 sin cos tanh",
      "h{}(a);h2{}(A)");
  add("abs neg isnan", "__h{}(a);__h{}2(A)");
  add("add sub mul",
      "__h{}(a, b);__h{}_rn(a, b);__h{}_sat(a, b);__h{}2(A, B);__h{}2_rn(A, B);__h{}2_sat(A, B)");
  add("max min", "__h{}(a, b);__h{}_nan(a, b);__h{}2(A, B);__h{}2_nan(A, B)");
  add("_sat _relu", "__hfma{}(a, b, c);__hfma2{}(A, B, C)");
  add("eq ne lt le gt ge equ neu ltu leu gtu geu",
      "__h{}(a, b);__h{}2(A, B);__h{}2_mask(A, B);__hb{}2(A, B)");
  add("+ - * / == != < <= > >=", "a {} b;A {} B");
  add("+= -= *= /=", "(m = a, m {} b);(M = A, M {} B)");
  add("++ --", "(m = a, {}m);(M = A, {}M);(m = a, m{})");
  for (const std::string& integer : split("short ushort int uint ll ull", " "))
    add("rn rz rd ru", fmt::format("__@2{0}_{{}}(a);__{0}2@_{{}}(n)", integer));
  add("rn rz rd ru", "__float2@_{}(f)");
  add("char short int unsigned long float", "{}(a);H({}(n))");
  add("low high", "__{}2float(A);__{}2@(A);__{}2@2(A);__{}s2@2(A, B)");
  add("__hfma(a,b,c) __hfma2(A,B,C) __hcmadd(A,B,C) __hdiv(a,b) __h2div(A,B) -a -A __hisinf(a) "
      "__@2char_rz(a) __@2uchar_rz(a) __float2@(f) __double2@(d) __@2float(a) __@22float2(A) "
      "__float2@2_rn(f) __floats2@2_rn(f,1-f) __float22@2_rn(make_float2(f,1)) __@2@2(a) "
      "__halves2@2(a,b) make_@2(a,b) __lowhigh2highlow(A) __@_as_short(a) __short_as_@(n) "
      "__shfl_down_sync(~0U,float(a),3) bool(a) __double2@(probe_cast<double>(n)) __half(a) "
      "__nv_bfloat16(a) __shfl_down_sync(~0U,a,3) "
      "__shfl_sync(~0U,A,3)",
      "{}");
  return calls;
}

const Source half_sums = {.source = R"(
  #include <hip/hip_bf16.h>
  #include <hip/hip_fp16.h>
  __global__ void sums(half2* halves, __hip_bfloat162* bfloats) {
    __shared__ volatile half staged[64];
    staged[threadIdx.x] = half(threadIdx.x % 2);
    __syncthreads();
    half own;
    own = staged[threadIdx.x ^ 1];
    atomicAdd(halves, make_half2(own, __shfl_xor(half(2), 1)));
    atomicAdd(&halves[1].y, own);
    atomicAdd(bfloats, make_bfloat162(__hip_bfloat16(own), 2));
    unsafeAtomicAdd(&bfloats[1].x, __hip_bfloat16(0.5));
  })",
                          .kernels = {"sums"}};

using DialectHalves = OnDevice;
KILN_ON_EVERY_DEVICE(DialectHalves);

TEST_P(DialectHalves, ArithmeticRoundsOnce) {
  for (const HalfFormat& format : half_formats)
    expect_rounded(runtime(), format, half_arithmetic(), format.inputs(4096, 1));
}

TEST_P(DialectHalves, MathIsCorrectlyRoundedForEveryValue) {
  if (GetParam() == "host64") GTEST_SKIP() << "it is the same code as on the host";
  for (const HalfFormat& format : half_formats)
    expect_rounded(runtime(), format, half_math(), format.inputs(65536, 0));
}

TEST_P(DialectHalves, AreAddedAtomically) {
  const Tensor halves = runtime().tensor(std::vector<std::uint16_t>(4), {4});
  const Tensor bfloats = runtime().tensor(std::vector<std::uint16_t>(4), {4});
  runtime().compile(half_sums).function("sums").launch({.grid = 2, .block = 64}, halves, bfloats);
  EXPECT_THAT(halves.to_vector<std::uint16_t>(), ElementsAre(0x5400, 0x5c00, 0, 0x5400));
  EXPECT_THAT(bfloats.to_vector<std::uint16_t>(), ElementsAre(0x4280, 0x4380, 0x4280, 0));
}

TEST_P(DialectHalves, TheApproximateTanhIsWithinAnUlp) {
  for (const HalfFormat& format : half_formats) {
    const std::vector<Column> in = format.inputs(1024, 2);
    const std::vector<Column> results =
        format.probe({"htanh_approx(a)", "htanh(a)"}).run(runtime(), in);
    for (std::size_t t = 0; t < in[0].size(); ++t)
      ASSERT_NEAR(results[0][t], results[1][t], 1) << format.value_of(in[0][t]);
  }
}

using DialectHalvesAgree = HostAndCuda;

/// Empty, or how many differ and the first few.
std::string differences(const Column& ours, const Column& theirs, const std::vector<Column>& in) {
  if (ours == theirs) return "";
  std::string examples;
  int count = 0;
  for (std::size_t t = 0; t < ours.size(); ++t) {
    if (ours[t] == theirs[t] || ++count > 6) continue;
    examples += fmt::format(" [{:x} {:x} {:x} {:x} {:x}: {:x} not {:x}]", in[0][t], in[1][t],
                            in[2][t], in[3][t], in[4][t], ours[t], theirs[t]);
  }
  return fmt::format("{} differ:{}", count, examples);
}

TEST_F(DialectHalvesAgree, BitForBitWithNvidiasHeader) {
  const std::string nvidias = "#include <cuda/std/cstdint>\n";
  if (error_of([&] { cuda().compile(Probe{.prelude = nvidias}.source()); }) != "no error")
    GTEST_SKIP() << "NVIDIA's headers are not installed";
  for (const HalfFormat& format : half_formats) {
    const Probe ours = format.probe(every_half_function());
    // Only NVIDIA's header has this macro.
    const Probe theirs =
        format.probe(every_half_function(),
                     nvidias + "#include <cuda_bf16.h>\n#ifndef __CUDA_BF16_H__\n#error\n#endif\n");
    for (int seed = 0; seed < 4; ++seed) {
      const std::vector<Column> in = format.inputs(65536, seed);
      const std::vector<Column> wanted = theirs.run(cuda(), in);
      for (const Runtime* runtime : {&host(), &cuda()}) {
        const std::vector<Column> got = ours.run(*runtime, in);
        for (std::size_t row = 0; row < got.size(); ++row) {
          EXPECT_EQ(differences(got[row], wanted[row], in), "")
              << fmt::format("{} of {} on {}, seed {}", ours.expressions[row], format.word,
                             runtime->device().id, seed);
        }
      }
    }
  }
}

using DialectHalvesFor = ForTarget;
KILN_FOR_TARGETS(DialectHalvesFor, "sm_75", "sm_80", "sm_90", "gfx942", "gfx1100");

TEST_P(DialectHalvesFor, Compile) {
  for (const HalfFormat& format : half_formats) {
    // The formats differ only in their arithmetic, so one of them will do for the rest.
    const bool takes_all = GetParam() == (format.word == "half" ? "gfx942" : "sm_90");
    Probe probe =
        format.probe(takes_all ? every_half_function() : expressions_of(half_arithmetic()));
    probe.prelude += half_sums.source;
    EXPECT_EQ(errors_in(probe.source()), "") << format.word;
  }
}

}  // namespace
}  // namespace kiln::test
