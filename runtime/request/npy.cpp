#include "runtime/request/npy.h"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "runtime/core/dtype.h"
#include "runtime/core/error.h"
#include "runtime/core/layout.h"
#include "runtime/core/text.h"
#include "runtime/request/reading.h"

namespace kiln::request {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::size_t longest_header = std::size_t{1} << 16;

std::string type_code(DType dtype) {
  char kind = is_float(dtype) ? 'f' : is_signed_integer(dtype) ? 'i' : 'u';
  if (dtype == DType::boolean) kind = 'b';
  if (dtype == DType::bfloat16 || is_float8(dtype)) kind = 'V';
  return fmt::format("{}{}", kind, size_of(dtype));
}

/// The header is a Python dictionary. This is its text from the value of `key` on.
std::string_view value_of(std::string_view header, std::string_view key) {
  const std::size_t name = header.find(key);
  const std::size_t value = header.find_first_not_of(": ", header.find(':', name));
  if (value == std::string_view::npos) reject("its header has no {}", key);
  return header.substr(value);
}

Dims parse_shape(std::string_view value) {
  if (!value.starts_with('(') || value.find(')') == std::string_view::npos)
    reject("its shape is not a tuple");
  Dims shape;
  // Python 2 wrote an L after each extent.
  for (const std::string& word : split(value.substr(0, value.find(')')), "(, L")) {
    const auto parsed =
        std::from_chars(word.data(), word.data() + word.size(), shape.emplace_back());
    if (parsed.ec != std::errc() || parsed.ptr != word.data() + word.size())
      reject("its shape has the extent {}", quote(word));
  }
  return shape;
}

/// ml_dtypes saves float8_e5m2 as `f1`, and each of its other types of one byte as `V1`.
DType parse_type(std::string_view descr, std::optional<DType> expected) {
  if (descr.find_first_of("<>|=") == 0) descr.remove_prefix(1);
  if (descr == "f1") return DType::float8_e5m2;
  if (descr == "V1") {
    if (expected && is_float8(*expected)) return *expected;
    reject(
        "its elements are single bytes of a type that it does not name; if they are "
        "float8_e4m3fn or float8_e5m2, give that as the input's dtype");
  }
  for (const DType dtype : all_dtypes()) {
    if (type_code(dtype) == descr) return dtype;
  }
  reject("Kiln has no dtype for its elements, {}", quote(descr));
}

}  // namespace

NpyHeader parse_npy_header(std::string_view start, std::uint64_t file_size,
                           std::optional<DType> expected) {
  if (start.starts_with("PK"))
    reject("it is a zip archive, as .npz files are; save one array with numpy.save");
  if (!start.starts_with(magic) || start.size() < 12) reject("it is not a .npy file");
  const int version = static_cast<unsigned char>(start[magic.size()]);
  if (version < 1 || version > 3) reject("it has .npy version {}, and Kiln reads 1 to 3", version);
  const std::size_t begin = version == 1 ? 10 : 12;
  std::uint32_t length = 0;
  std::memcpy(&length, start.data() + 8, begin - 8);
  if (length > start.size() - begin) reject("its header is cut short, or too long");
  const std::string_view text = start.substr(begin, length);

  std::string_view descr = value_of(text, "descr");
  if (descr.starts_with('[')) reject("it holds records, not numbers");
  descr = descr.substr(1, descr.find(descr.front(), 1) - 1);
  NpyHeader header{normalise({parse_type(descr, expected), parse_shape(value_of(text, "shape"))}),
                   descr.starts_with('>'), begin + length};

  const std::string_view order = value_of(text, "fortran_order");
  if (order.starts_with("True")) {
    const Dims reversed = row_major_strides({header.spec.shape.rbegin(), header.spec.shape.rend()});
    header.spec =
        normalise({header.spec.dtype, header.spec.shape, {reversed.rbegin(), reversed.rend()}});
  } else if (!order.starts_with("False")) {
    reject("its fortran_order is neither True nor False");
  }
  const std::uint64_t needed = element_bytes(header.spec);
  if (file_size - header.offset != needed) {
    reject("it has {} bytes of elements, where {} needs {}", file_size - header.offset,
           to_string(header.spec), needed);
  }
  return header;
}

NpyHeader read_npy_header(const std::filesystem::path& path, std::optional<DType> expected) {
  return reading(path, [&](const cache::File& file) {
    return parse_npy_header(file.read(0, longest_header), file.size(), expected);
  });
}

std::string read_npy_elements(const std::filesystem::path& path, const NpyHeader& header) {
  return reading(path, [&](const cache::File& file) {
    std::string bytes = file.read(header.offset, element_bytes(header.spec));
    if (bytes.size() != element_bytes(header.spec)) reject("it shrank while it was being read");
    if (header.big_endian) {
      const std::int64_t size = bytes_per_element(header.spec.dtype);
      for (auto element = bytes.begin(); element != bytes.end(); element += size)
        std::reverse(element, element + size);
    }
    return bytes;
  });
}

std::string npy_header_for(DType dtype, const Dims& shape) {
  std::string text = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                 size_of(dtype) == 1 ? '|' : '<', type_code(dtype), join(shape),
                                 shape.size() == 1 ? "," : "");
  // Padded so that the elements start at a multiple of 64 bytes.
  text.resize(static_cast<std::size_t>(round_up(std::ssize(text) + 11, 64) - 11), ' ');
  text += '\n';
  return std::string(magic) +
         std::string{1, 0, static_cast<char>(text.size() % 256),
                     static_cast<char>(text.size() / 256)} +
         text;
}

}  // namespace kiln::request
