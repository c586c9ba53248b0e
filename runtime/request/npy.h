// NumPy's .npy files, versions 1 to 3.
#pragma once

#include <kiln/tensor.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace kiln::request {

struct NpyHeader {
  /// A file in Fortran order has column-major strides.
  TensorSpec spec;
  bool big_endian = false;
  /// Where the elements start.
  std::uint64_t offset = 0;
};

/// Takes the start of a file, and the size of all of it. The `expected` dtype only settles which
/// float8 it holds, where the file does not say.
NpyHeader parse_npy_header(std::string_view start, std::uint64_t file_size,
                           std::optional<DType> expected = {});

NpyHeader read_npy_header(const std::filesystem::path& path, std::optional<DType> expected);

/// The elements in the file's order, and in this machine's byte order.
std::string read_npy_elements(const std::filesystem::path& path, const NpyHeader& header);

/// What goes before row-major elements. NumPy has no bfloat16; it is `V2`, as ml_dtypes saves it.
/// Both float8 are `V1`, since NumPy cannot load the `f1` that ml_dtypes writes for float8_e5m2.
std::string npy_header_for(DType dtype, const Dims& shape);

}  // namespace kiln::request
