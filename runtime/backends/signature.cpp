#include "runtime/backends/signature.h"

#include <algorithm>
#include <cmath>

#include "runtime/backends/elf.h"
#include "runtime/core/error.h"
#include "runtime/core/scalar.h"

namespace kiln {
namespace {

std::string signature_symbol(std::size_t kernel) { return fmt::format("__kiln_types_{}", kernel); }

/// The letters are those of kiln/platform/signature.h.
char letter_of(DType dtype) {
  if (dtype == DType::boolean) return 'b';
  if (dtype == DType::bfloat16) return 'g';
  if (is_float8(dtype)) return dtype == DType::float8_e4m3fn ? '4' : '5';
  return is_float(dtype) ? 'f' : is_signed_integer(dtype) ? 'i' : 'u';
}

std::string_view letters_of(const Binary& binary, std::size_t kernel) {
  const std::string name = signature_symbol(kernel);
  for (const elf::Symbol& symbol : elf::data_symbols(binary.code)) {
    if (symbol.name == name) return symbol.contents.substr(0, symbol.contents.find('\0'));
  }
  return {};
}

}  // namespace

std::string signature_source(const std::vector<std::string>& kernels) {
  const Header& templates =
      *std::ranges::find(kernel_templates(), "kiln/platform/signature.h", &Header::name);
  // The blank line ends a last line of the source that has a backslash.
  std::string text = fmt::format("\n\n#line 1 \"after the source\"\n#if __cplusplus >= 201103L\n{}",
                                 templates.text);
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    text += fmt::format(
        "#line {} \"kernel names\"\n"
        "extern \"C\" {{ __device__ __kiln_signature<decltype(&{})> {} = {{}}; }}\n",
        i + 1, kernels[i], signature_symbol(i));
  }
  return text + "#endif\n";
}

std::vector<ParameterType> parameter_types(const Binary& binary, std::size_t kernel) {
  const std::vector<Parameter>& parameters = binary.kernels.at(kernel).parameters;
  const std::string_view letters = letters_of(binary, kernel);
  std::vector<ParameterType> types;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const char letter = letters.size() == parameters.size() ? letters[i] : '?';
    ParameterType type{.size = parameters[i].size, .is_pointer = letter == 'p'};
    for (const DType dtype : all_dtypes()) {
      if (letter_of(dtype) == letter && size_of(dtype) == type.size) type.dtype = dtype;
    }
    types.push_back(type);
  }
  return types;
}

std::uint64_t encode_argument(const Scalar& number, const ParameterType& type) {
  if (type.is_pointer)
    reject("the number {} was given where the kernel takes a pointer", to_string(number));
  if (!type.dtype) {
    reject("the number {} was given where the kernel takes {} bytes of a struct or an unknown type",
           to_string(number), type.size);
  }
  const DType dtype = *type.dtype;
  if (!fits(number, dtype)) {
    reject("the number {} does not fit {}, which holds whole numbers from {} to {}",
           to_string(number), name_of(dtype), to_string(lowest(dtype)), to_string(highest(dtype)));
  }
  const std::uint64_t bits = encode(number, dtype);
  if (is_float(dtype) && std::isinf(to_double(decode(bits, dtype))) &&
      !std::isinf(to_double(number))) {
    reject("the number {} does not fit {}: it would become infinite", to_string(number),
           name_of(dtype));
  }
  return bits;
}

}  // namespace kiln
