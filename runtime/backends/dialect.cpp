#include "runtime/backends/dialect.h"

#include <algorithm>
#include <set>
#include <vector>

#include "runtime/core/text.h"

namespace kiln {
namespace {

struct DialectRow {
  std::string_view names;
  /// Under kiln/dialect/.
  std::string_view files;
  bool is_nvidias = false;
  /// A name that is read first, so that NVIDIA's header can stand behind HIP's spelling of it.
  std::string_view after{};
};

constexpr DialectRow dialect_rows[] = {
    {"algorithm", "std/algorithm.h"},
    {"array", "std/array.h"},
    {"assert.h cassert", "std/stddef.h builtins/assert.h"},
    {"float.h cfloat", "std/float.h"},
    {"initializer_list", "std/initializer_list.h"},
    {"limits", "std/numeric_limits.h"},
    {"limits.h climits", "std/limits.h"},
    {"math.h cmath", "std/math.h"},
    {"new", "std/new.h"},
    {"stddef.h cstddef stdbool.h cstdbool", "std/stddef.h"},
    {"stdint.h cstdint inttypes.h cinttypes", "std/stdint.h"},
    {"stdio.h cstdio stdlib.h cstdlib string.h cstring time.h ctime", "std/stdlib.h"},
    {"type_traits", "std/type_traits.h"},
    {"utility", "std/utility.h"},

    {"builtin_types.h cuda_runtime.h cuda_runtime_api.h device_atomic_functions.h "
     "device_functions.h device_launch_parameters.h device_types.h driver_types.h "
     "math_functions.h vector_functions.h vector_types.h",
     "cuda_runtime.h", true},
    {"cuda.h", "cuda_runtime.h std/stdint.h", true},
    {"cuda_fp16.h", "fp16.h", true},
    {"cuda_bf16.h", "bf16.h", true},
    // A file that has a kernel often has host code's includes too. Only the halves are of use to
    // it.
    {"cublas_v2.h cublasLt.h", "cuda_runtime.h", false, "cuda_bf16.h"},
    {"cuComplex.h", "complex.h", true},
    {"math_constants.h", "math_constants.h", true},
    {"cooperative_groups.h", "groups/groups.h", true},
    {"cooperative_groups/reduce.h cooperative_groups/scan.h", "groups/algorithms.h", true},

    {"hip/hip_runtime.h hip/hip_runtime_api.h hip/hip_vector_types.h hip/device_functions.h "
     "hip/math_functions.h",
     "hip_runtime.h"},
    {"hip/hip_fp16.h", "hip_runtime.h", false, "cuda_fp16.h"},
    {"hip/hip_bf16.h hip/hip_bfloat16.h", "hip_bf16.h", false, "cuda_bf16.h"},
    {"hip/hip_cooperative_groups.h", "hip_runtime.h", false, "cooperative_groups.h"},
};

struct BuiltinsPart {
  /// Under kiln/dialect/builtins/.
  std::string_view file;
  /// The names that need it. A * at one end stands for any letters.
  std::string_view names;
};

constexpr BuiltinsPart builtins_parts[] = {
    {"bits.h",
     "__brev* __byte_perm __clz* __double2hiint __double2loint __double_as_longlong __dp* __ffs* "
     "__float_as_* __fns __funnelshift_* __hadd __hiloint2double __int_as_float "
     "__longlong_as_double __mul* __popc* __rhadd __sad __uhadd __uint_as_float __umul* __urhadd "
     "__usad llmax llmin ullmax ullmin umax umin"},
    {"math.h",
     "__cosf __exp10f __expf __fdividef __log* __powf __saturatef __sincosf __sinf __tanf __tanhf "
     "abs acos acosh* asin asinh* atan atan2 atanh* cbrt ceil copysign cos cosh erf erfc exp exp2 "
     "expm1 fabs fdim* fdividef floor fma fmax fmin fmod frexp* hypot ilogb* isfinite isinf isnan "
     "labs ldexp* lgamma* llabs llrint* llround* log log10 log1p log2 logb* lrint* lround* max min "
     "modf* nan nanf nearbyint* nextafter* pow remainder* remquo* rint round rsqrt scalb* signbit "
     "sin sincos* sinh sqrt tan tanh tgamma* trunc"},
    {"memory.h",
     "*_block *_system __ldc* __ldg __ldlu __stc* __stw* atomicCAS atomicDec atomicInc"},
    {"rounded.h", "*_rd *_rn *_ru *_rz"},
    {"special.h",
     "cospi* cyl_bessel_* erfcinv* erfcx* erfinv* exp10* j0* j1* norm3d* norm4d* normcdf* rcbrt* "
     "rhypot* rnorm* sincospi* sinpi* y0* y1*"},
    {"system.h", "__nanosleep __trap abort assert clock* free malloc memcpy memset"},
    {"vectors.h",
     "char1 char2 char3 char4 double1 double3 float1 float3 int1 int3 long1 long2 long3 long4 "
     "longlong* make_* short1 short2 short3 short4 uchar* uint1 ulong* ushort*"},
    {"warp.h",
     "*_sync __activemask __all __any __ballot __lane_id __shfl* __syncthreads_* __syncwarp"},
};

std::vector<DialectHeader> list_dialect_headers() {
  std::vector<DialectHeader> headers;
  for (const DialectRow& row : dialect_rows) {
    std::string text = row.after.empty() ? "" : fmt::format("#include <{}>\n", row.after);
    for (const std::string& file : split(row.files, " "))
      text += fmt::format("#include <kiln/dialect/{}>\n", file);
    // A source may be wrapped in extern "C", includes and all.
    for (const std::string& name : split(row.names, " "))
      headers.push_back({name, fmt::format("extern \"C++\" {{\n{}}}\n", text), row.is_nvidias});
  }
  return headers;
}

bool matches_pattern(std::string_view word, std::string_view pattern) {
  if (pattern.starts_with('*')) return word.ends_with(pattern.substr(1));
  if (pattern.ends_with('*')) return word.starts_with(pattern.substr(0, pattern.size() - 1));
  return word == pattern;
}

using Texts = std::vector<std::string_view>;

bool mentions(const Texts& texts, const std::string& piece) {
  return std::ranges::any_of(texts, [&](auto text) { return text.find(piece) != text.npos; });
}

/// Whether they include a header of the dialect whose name starts so.
bool include_header(const Texts& texts, std::string_view prefix) {
  return std::ranges::any_of(dialect_headers(), [&](const DialectHeader& header) {
    return header.name.starts_with(prefix) &&
           (mentions(texts, '<' + header.name + '>') || mentions(texts, '"' + header.name + '"'));
  });
}

}  // namespace

std::span<const DialectHeader> dialect_headers() {
  // Never destroyed: a compile may still be running when the program exits.
  static const auto& headers = *new std::vector(list_dialect_headers());
  return headers;
}

const DialectHeader* find_dialect_header(std::string_view name) {
  const auto found = std::ranges::find(dialect_headers(), name, &DialectHeader::name);
  return found != dialect_headers().end() ? &*found : nullptr;
}

std::string builtins_for(const Source& source) {
  Texts texts = {source.source};
  texts.insert(texts.end(), source.options.begin(), source.options.end());
  texts.insert(texts.end(), source.kernels.begin(), source.kernels.end());
  for (const auto& header : source.headers) texts.emplace_back(header.second);

  // A header of the dialect may use any part, and so may a word that is pasted together.
  if (include_header(texts, "") || mentions(texts, "kiln/dialect/") || mentions(texts, "##")) {
    const bool is_cudas = include_header(texts, "cuda") && !include_header(texts, "hip/");
    return fmt::format("{}#include <kiln/dialect/builtins.h>\n",
                       is_cudas ? "#define KILN_PLAIN_VECTORS\n" : "");
  }

  std::set<std::string_view> words;
  for (const std::string_view text : texts) {
    for (auto at = text.begin(); at != text.end();) {
      const auto first = std::find_if(at, text.end(), is_word_letter);
      at = std::find_if_not(first, text.end(), is_word_letter);
      words.emplace(first, at);
    }
  }
  std::string includes = "#include <kiln/dialect/builtins/core.h>\n";
  for (const BuiltinsPart& part : builtins_parts) {
    const std::vector<std::string> patterns = split(part.names, " ");
    if (std::ranges::find_first_of(words, patterns, matches_pattern) != words.end())
      includes += fmt::format("#include <kiln/dialect/builtins/{}>\n", part.file);
  }
  return includes;
}

}  // namespace kiln
