// One of a request's inputs.
#pragma once

#include <kiln/operand.h>

#include <filesystem>
#include <string>
#include <variant>

#include "runtime/request/json.h"
#include "runtime/request/lengths.h"
#include "runtime/request/npy.h"
#include "runtime/request/random.h"
#include "runtime/request/safetensors.h"

namespace kiln::request {

struct NpyFile {
  std::filesystem::path path;
  NpyHeader header;
};

struct Input {
  std::string place;
  OperandSpec spec;
  /// A tensor's values: none, its elements in row-major order, or where they come from.
  std::variant<std::monostate, std::string, NpyFile, StoredTensor, Random> values{};
  /// Empty for one that is written in place.
  std::string name{};
  bool is_constant = false;
  bool is_state = false;
};

/// It reads each range of lengths at its end, and opens a .safetensors file only if the request
/// leaves out the dtype or the shape.
struct InputReader {
  const LengthReader& lengths;
  const std::filesystem::path& folder;
  SafetensorsFiles& files;

  /// Its name is also that of its tensor in a file, unless it gives another.
  Input read(const Field& field, const std::string& name) const;
  /// With the dtype that it has if it gives none.
  Input read_tensor(const Field& field, const std::string& name, std::optional<DType> dtype) const;
};

/// Whether an input says that it is.
bool is_constant(const Field& input);

/// Refuses a tensor that its file lacks, or has with another dtype or shape.
TensorSpec check_stored(const StoredTensor& stored, std::optional<DType> dtype,
                        const std::optional<Dims>& shape, SafetensorsFiles& files);

/// `spec` with the object's `strides` and `align`, where it has them.
TensorSpec with_layout(const Field& field, const LengthReader& lengths, TensorSpec spec);

/// `spec`, which was read from the object, with the markers of the lengths that it names.
TensorSpec with_markers(const Field& field, const LengthReader& lengths, TensorSpec spec);

std::filesystem::path read_path(const Field& field, const std::filesystem::path& folder);

}  // namespace kiln::request
