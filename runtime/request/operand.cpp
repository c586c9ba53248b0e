#include "runtime/request/operand.h"

#include <algorithm>

#include "runtime/core/layout.h"
#include "runtime/core/scalar.h"
#include "runtime/core/text.h"

namespace kiln::request {
namespace {

Input from_data(const Field& data, std::optional<DType> dtype, const std::optional<Dims>& shape) {
  Field::Numbers numbers = data.numbers(dtype && is_float(*dtype));
  if (!dtype) {
    Kind kind = numbers.values.empty() ? Kind::floating : Kind::boolean;
    for (const Scalar& value : numbers.values) kind = std::max(kind, kind_of(value));
    dtype = default_dtype(kind);
    if (kind == Kind::floating) numbers = data.numbers(true);
  }
  TensorSpec spec = at_place(data.place(), [&] {
    return normalise({*dtype, shape.value_or(numbers.shape)});
  });
  if (numbers.shape.size() > 1 && spec.shape != numbers.shape) {
    data.reject("it is nested as {}, but the shape is {}", to_string(numbers.shape),
                to_string(spec.shape));
  }
  if (element_count(spec.shape) != std::ssize(numbers.values)) {
    data.reject("it has {} values, but the shape {} has {}", numbers.values.size(),
                to_string(spec.shape), element_count(spec.shape));
  }
  std::string elements;
  for (std::size_t i = 0; i < numbers.values.size(); ++i) {
    if (!fits(numbers.values[i], *dtype))
      data.reject("value {} is {}, which {} does not hold", i, to_string(numbers.values[i]),
                  name_of(*dtype));
    const std::uint64_t bits = encode(numbers.values[i], *dtype);
    elements.append(reinterpret_cast<const char*>(&bits), size_of(*dtype));
  }
  return {data.place(), std::move(spec), std::move(elements)};
}

Input from_file(const Field& file, std::optional<DType> dtype, const std::optional<Dims>& shape,
                const std::filesystem::path& folder) {
  const std::filesystem::path path = read_path(file, folder);
  const NpyHeader header = at_place(file.place(), [&] { return read_npy_header(path, dtype); });
  const TensorSpec& spec = header.spec;
  if (dtype.value_or(spec.dtype) != spec.dtype || shape.value_or(spec.shape) != spec.shape) {
    file.reject("{} holds {} {}, which is not the dtype and shape given", path.string(),
                name_of(spec.dtype), to_string(spec.shape));
  }
  return {file.place(), spec, NpyFile{path, header}};
}

/// Nothing unless the object names a tensor, or a file whose extension says that it holds several.
std::optional<StoredTensor> stored_tensor(const Field& field, const std::string& name,
                                          const std::filesystem::path& folder) {
  if (!field.find("tensor") && !field.find("file")) return std::nullopt;
  const std::filesystem::path path = read_path(field.at("file"), folder);
  const std::string extension = lower_case(path.extension().string());
  if (!field.find("tensor") && extension != ".safetensors" && extension != ".json")
    return std::nullopt;
  return StoredTensor{path,
                      field.find("tensor") || name.empty() ? field.at("tensor").text() : name};
}

}  // namespace

std::filesystem::path read_path(const Field& field, const std::filesystem::path& folder) {
  if (field.text().empty() || field.text().find('\0') != std::string::npos)
    field.reject("it is not a file's name");
  return folder / field.text();
}

TensorSpec with_layout(const Field& field, const LengthReader& lengths, TensorSpec spec) {
  if (const auto strides = field.find("strides")) spec.strides = lengths.longest(*strides);
  if (const auto align = field.find("align"))
    spec.align = static_cast<std::size_t>(std::max<std::int64_t>(align->integer(), 0));
  return at_place(field.place(), [&] { return normalise(spec); });
}

TensorSpec with_markers(const Field& field, const LengthReader& lengths, TensorSpec spec) {
  spec.strides.clear();
  if (!field.is_object()) return spec;
  if (const auto shape = field.find("shape")) spec.shape = lengths.integers(*shape);
  if (const auto strides = field.find("strides")) spec.strides = lengths.integers(*strides);
  return spec;
}

TensorSpec check_stored(const StoredTensor& stored, std::optional<DType> dtype,
                        const std::optional<Dims>& shape, SafetensorsFiles& files) {
  TensorSpec spec = files.spec_of(stored);
  if (dtype.value_or(spec.dtype) != spec.dtype || shape.value_or(spec.shape) != spec.shape) {
    reject("{} holds {} as {} {}, and not as {} {}", stored.path.string(), quote(stored.name),
           name_of(spec.dtype), to_string(spec.shape), name_of(dtype.value_or(spec.dtype)),
           to_string(shape.value_or(spec.shape)));
  }
  return spec;
}

Input InputReader::read(const Field& field, const std::string& name) const {
  if (field.is_array() || field.is_object()) return read_tensor(field, name, std::nullopt);
  return {.place = field.place(), .spec = field.number(), .name = name};
}

Input InputReader::read_tensor(const Field& field, const std::string& name,
                               std::optional<DType> dtype) const {
  if (!field.is_object()) {
    Input input = from_data(field, dtype, std::nullopt);
    input.name = name;
    return input;
  }
  field.allow_keys({"dtype", "shape", "data", "file", "tensor", "random", "strides", "align",
                    "constant", "state"});
  const auto data = field.find("data");
  const auto file = field.find("file");
  const auto random = field.find("random");
  if ((data && file) || (random && (data || file)))
    field.reject("give only one of data, file and random");
  std::optional<Dims> shape;
  if (const auto given = field.find("dtype")) dtype = given->dtype();
  if (const auto given = field.find("shape")) shape = lengths.longest(*given);

  Input input;
  if (const std::optional<StoredTensor> stored = stored_tensor(field, name, folder)) {
    input.values = *stored;
    input.spec = dtype && shape ? TensorSpec{*dtype, *shape} : at_place(field.place(), [&] {
      return check_stored(*stored, dtype, shape, files);
    });
  } else if (data) {
    input = from_data(*data, dtype, shape);
  } else if (file) {
    input = from_file(*file, dtype, shape, folder);
  } else {
    if (!dtype) dtype = random ? DType::float32 : field.at("dtype").dtype();
    input.spec = TensorSpec{*dtype, lengths.longest(field.at("shape"))};
    if (random) input.values = Random(*random, *dtype);
  }
  const TensorSpec spec = with_layout(field, lengths, std::get<TensorSpec>(input.spec));
  if ((data || file) && may_overlap_itself(spec))
    field.reject("with the strides {}, its values would overwrite each other",
                 to_string(spec.strides));
  const bool is_state = field.find("state").has_value();
  if (is_state && is_constant(field)) field.reject("it cannot be both constant and state");
  return {field.place(), spec, std::move(input.values), name, is_constant(field), is_state};
}

bool is_constant(const Field& input) {
  const auto flag = input.is_object() ? input.find("constant") : std::nullopt;
  return flag && flag->flag();
}

}  // namespace kiln::request
