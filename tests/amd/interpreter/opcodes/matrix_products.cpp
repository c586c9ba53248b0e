// MFMA and WMMA: D = A B + C, with the matrices spread over a wave's registers. The layouts are the
// formulas that AMD's Matrix Instruction Calculator prints for each instruction.
//
// AMD does not publish the order of the additions. Here a sum is rounded once for narrow floats,
// and after each product for the others.

#include "tests/amd/interpreter/fault.h"
#include "tests/amd/interpreter/opcodes.h"
#include "tests/amd/interpreter/wave.h"

namespace kiln::amd {
namespace {

/// Items are packed into an operand's registers from the lowest bits up.
struct Place {
  int lane;
  int item;
};

struct Layout {
  /// A is `side` x `k`, and B is `k` x `side`.
  int side;
  int k;
  /// Of A[i][k], and also of B[k][i].
  Place (*input)(int i, int k);
  /// Of C[i][j] and D[i][j].
  Place (*output)(int i, int j);
  /// Whether the upper 16 lanes must repeat the inputs of the lower.
  bool is_replicated = false;
};

// clang-format off
Place cdna_16x16(int i, int j) { return {16 * (i / 4) + j, i % 4}; }
Place cdna_32x32(int i, int j) { return {32 * (i / 4) % 64 + j, 4 * (i / 8) + i % 4}; }

constexpr Layout mfma_16x16x16{16, 16, [](int i, int k) { return Place{16 * (k / 4) + i, k % 4}; }, cdna_16x16};
constexpr Layout mfma_16x16x32{16, 32, [](int i, int k) { return Place{16 * (k / 8) + i, k % 8}; }, cdna_16x16};
constexpr Layout mfma_32x32x8{32, 8, [](int i, int k) { return Place{32 * (k / 4) + i, k % 4}; }, cdna_32x32};
constexpr Layout mfma_16x16x4{16, 4, [](int i, int k) { return Place{16 * k + i, 0}; }, cdna_16x16};
constexpr Layout mfma_32x32x2{32, 2, [](int i, int k) { return Place{32 * k + i, 0}; }, cdna_32x32};
constexpr Layout mfma_f64{16, 4,
    [](int i, int k) { return Place{16 * k + i, 0}; },
    [](int i, int j) { return Place{16 * (i % 4) + j, i / 4}; }};
constexpr Layout wmma_gfx11{16, 16,
    [](int i, int k) { return Place{i, k}; },
    [](int i, int j) { return Place{16 * i % 32 + j, i / 2}; }, true};
constexpr Layout wmma_gfx12{16, 16,
    [](int i, int k) { return Place{16 * (k / 4 % 2) + i, 4 * (k / 8) + k % 4}; },
    [](int i, int j) { return Place{16 * (i / 8) + j, i % 8}; }};
constexpr Layout wmma_gfx12_bytes{16, 16,
    [](int i, int k) { return Place{16 * (k / 8) + i, k % 8}; }, wmma_gfx12.output};
// clang-format on

/// RDNA 4's FP8, which is E4M3 of the OCP's specification.
struct Fp8 {
  u8 bits;

  operator f64() const {
    const int exponent = bits >> 3 & 15;
    const int fraction = bits & 7;
    if (exponent == 15 && fraction == 7) return NAN;
    const f64 size = exponent == 0 ? fraction * 0x1p-9 : std::ldexp(8 + fraction, exponent - 10);
    return bits >= 0x80 ? -size : size;
  }
};

/// Its BF8, which is E5M2.
struct Bf8 {
  u8 bits;

  operator f64() const { return from_bits<f16>(u64{bits} << 8); }
};

template <class T>
u64 bits_at(const Wave& wave, const Operand& operand, Place place) {
  if (!operand.has_lanes()) return wave.read(operand, type_of<T>);
  const int first = place.item * bits_in<T>;
  const u64 low = wave.row(operand, first / 32)[place.lane] >> first % 32;
  return sizeof(T) < 8 ? low : u64{wave.row(operand, first / 32 + 1)[place.lane]} << 32 | low;
}

/// `side` rows of `k`.
template <class T>
std::vector<f64> input_matrix(const Wave& wave, const Operand& operand, const Layout& layout) {
  std::vector<f64> values;
  for (int at = 0; at < layout.side * layout.k; ++at) {
    const Place place = layout.input(at / layout.k, at % layout.k);
    const u64 bits = bits_at<T>(wave, operand, place);
    if (layout.is_replicated && bits != bits_at<T>(wave, operand, {place.lane + 16, place.item}))
      fault("lane {} does not repeat lane {}", place.lane + 16, place.lane);
    values.push_back(from_bits<T>(bits));
  }
  return values;
}

template <class T, class Sum>
void multiply(Wave& wave, const Instruction& instruction, const Layout& layout) {
  if (wave.active() != wave.all_lanes()) fault("a lane is not active");
  const std::vector<Operand>& operands = instruction.operands;
  const std::vector<f64> a = input_matrix<T>(wave, operands.at(1), layout);
  const std::vector<f64> b = input_matrix<T>(wave, operands.at(2), layout);
  std::vector<Lanes> d(layout.side * layout.side / wave.size);
  for (int at = 0; at < layout.side * layout.side; ++at) {
    const int i = at / layout.side;
    const int j = at % layout.side;
    const Place place = layout.output(i, j);
    f64 sum = from_bits<Sum>(bits_at<Sum>(wave, operands.at(3), place));
    for (int k = 0; k < layout.k; ++k) {
      const f64 x = a[i * layout.k + k];
      const f64 y = b[j * layout.k + k];
      if constexpr (sizeof(T) <= 2) {
        sum += x * y;
      } else {
        sum = std::fma(Sum(x), Sum(y), Sum(sum));
      }
    }
    // Integers wrap.
    using Whole = std::conditional_t<is_float<Sum>, Sum, i64>;
    d.at(place.item)[place.lane] = to_bits(static_cast<Sum>(static_cast<Whole>(sum)));
  }
  constexpr int words = sizeof(Sum) / 4;
  for (int item = 0; item < std::ssize(d); ++item) {
    const Operand result{operands[0].kind, operands[0].index + item * words, words};
    wave.write_lanes(result, d[item], wave.all_lanes());
  }
}

template <class T, class Sum = f32>
Execute mfma(const Layout& layout) {
  return [&](Wave& wave, const Instruction& each) { multiply<T, Sum>(wave, each, layout); };
}

/// In a wave of 32.
template <class T, class Sum = f32>
void wmma(Wave& wave, const Instruction& instruction) {
  const Layout& of_gfx12 = sizeof(T) == 1 ? wmma_gfx12_bytes : wmma_gfx12;
  multiply<T, Sum>(wave, instruction, wave.generation == 11 ? wmma_gfx11 : of_gfx12);
}

/// A bit of neg_lo says that its source is signed.
void wmma_of_integers(Wave& wave, const Instruction& instruction) {
  if (instruction.modifiers.neg_lo != 0b11 || instruction.modifiers.clamp)
    fault("only signed bytes whose sums wrap are modelled");
  wmma<i8, i32>(wave, instruction);
}

}  // namespace

void add_matrix_products(Opcodes& table) {
  table.add("v_mfma_f32_16x16x16{_,}f16", mfma<f16>(mfma_16x16x16));
  table.add("v_mfma_f32_16x16x16{_bf16,bf16_1k}", mfma<bf16>(mfma_16x16x16));
  table.add("v_mfma_f32_32x32x8{_,}f16", mfma<f16>(mfma_32x32x8));
  table.add("v_mfma_f32_32x32x8{_bf16,bf16_1k}", mfma<bf16>(mfma_32x32x8));
  table.add("v_mfma_f32_16x16x4{_,}f32", mfma<f32>(mfma_16x16x4));
  table.add("v_mfma_f32_32x32x2{_,}f32", mfma<f32>(mfma_32x32x2));
  table.add("v_mfma_f64_16x16x4{_,}f64", mfma<f64, f64>(mfma_f64));
  table.add("v_mfma_i32_16x16x16i8", mfma<i8, i32>(mfma_16x16x16));
  table.add("v_mfma_i32_16x16x32_i8", mfma<i8, i32>(mfma_16x16x32));
  table.add("v_wmma_i32_16x16x16_iu8", wmma_of_integers);
  table.add("v_wmma_f32_16x16x16_fp8_fp8", wmma<Fp8>);
  table.add("v_wmma_f32_16x16x16_bf8_bf8", wmma<Bf8>);
  table.add("v_wmma_f32_16x16x16_f16", wmma<f16>);
  table.add("v_wmma_f32_16x16x16_bf16", wmma<bf16>);
}

}  // namespace kiln::amd
