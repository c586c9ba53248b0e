#include "runtime/request/model.h"

#include <algorithm>

#include "runtime/core/layout.h"
#include "runtime/core/text.h"
#include "runtime/request/reading.h"

namespace kiln::request {
namespace {

constexpr std::string_view model_format = "kiln model";
constexpr std::int64_t model_version = 1;

/// The index of the item with this name.
template <class Item>
std::size_t index_named(const std::vector<Item>& items, const Field& place, std::string_view what,
                        const std::string& name) {
  const auto found = std::ranges::find(items, name, &Item::name);
  if (found != items.end()) return static_cast<std::size_t>(found - items.begin());
  std::vector<std::string_view> names;
  for (const Item& item : items) names.push_back(item.name);
  return at_place(place.place(), [&]() -> std::size_t { reject_unknown(what, name, names); });
}

class ModelCall {
 public:
  ModelCall(Request model, std::filesystem::path folder)
      : request_(std::move(model)), folder_(std::move(folder)) {
    request_.computation.narrowed = request_.computation.lengths;
  }

  Request read(const Field& root) && {
    for (const auto& [name, given] : members_of(root, "lengths")) {
      const auto [least, most] = read_range(given);
      narrow(index_named(request_.computation.lengths, given, "length", name), least, most, given);
    }
    const auto inputs = members_of(root, "inputs");
    std::vector<std::size_t> indices;
    for (const auto& [name, given] : inputs) {
      indices.push_back(index_named(request_.inputs, given, "input", name));
      read_values(indices.back(), given);
    }
    for (std::size_t i = 0; i < inputs.size(); ++i) check_shape_of(indices[i], inputs[i].second);
    for (const Field& given : items_of(root, "outputs")) {
      given.allow_keys({"name", "file"});
      Output& output =
          request_.outputs[index_named(request_.outputs, given, "output", given.at("name").text())];
      output.file = given.at("file").text();
      output.path = read_path(given.at("file"), folder_);
    }
    if (const auto tuning = root.find("tuning")) request_.computation.tuning = read_tuning(*tuning);
    return std::move(request_);
  }

 private:
  static std::vector<std::pair<std::string, Field>> members_of(const Field& root,
                                                               std::string_view key) {
    const auto object = root.find(key);
    return object ? object->members() : std::vector<std::pair<std::string, Field>>();
  }

  void narrow(std::size_t index, std::int64_t least, std::int64_t most, const Field& given) {
    NamedLength& length = request_.computation.narrowed[index];
    if (least > most || least < length.least || most > length.most) {
      given.reject("the length {} is {}, outside its range from {} to {}", quote(length.name),
                   least < length.least ? least : most, length.least, length.most);
    }
    length = {length.name, least, most};
  }

  /// A length that has no value yet takes it from the shape.
  void read_values(std::size_t index, const Field& given) {
    Input& input = request_.inputs[index];
    if (input.is_constant) given.reject("it is one of the model's constants");
    const auto* declared = std::get_if<TensorSpec>(&request_.computation.inputs[index]);
    if (declared == nullptr) {
      input.spec = request_.computation.inputs[index] = given.number();
      return;
    }
    if (given.is_object()) given.allow_keys({"dtype", "shape", "data", "file", "tensor", "random"});
    LengthExpressions none;
    const LengthReader no_lengths(std::nullopt, none);
    Input read = InputReader{no_lengths, folder_, *request_.files}.read_tensor(given, input.name,
                                                                               declared->dtype);
    read.is_state = input.is_state;
    input = std::move(read);
    const Dims& shape = std::get<TensorSpec>(input.spec).shape;
    const std::vector<NamedLength>& lengths = request_.computation.narrowed;
    for (std::size_t axis = 0; axis < shape.size() && shape.size() == declared->shape.size();
         ++axis) {
      const auto length = length_marked_by(declared->shape[axis], lengths.size());
      if (length && lengths[*length].least < lengths[*length].most)
        narrow(*length, shape[axis], shape[axis], given);
    }
  }

  void check_shape_of(std::size_t index, const Field& given) const {
    const Computation& computation = request_.computation;
    const auto* declared = std::get_if<TensorSpec>(&computation.inputs[index]);
    if (declared == nullptr) return;
    TensorSpec wanted = *declared;
    bind_lengths(wanted, computation.expressions.with_values(longest(computation.narrowed)));
    const auto& spec = std::get<TensorSpec>(request_.inputs[index].spec);
    if (spec.dtype == wanted.dtype && spec.shape == wanted.shape) return;
    given.reject("it is {} {}, but the model takes {} {}{}{}", name_of(spec.dtype),
                 to_string(spec.shape), name_of(wanted.dtype), to_string(wanted.shape),
                 computation.lengths.empty() ? "" : " at ",
                 to_string(computation.lengths, longest(computation.narrowed)));
  }

  Request request_;
  std::filesystem::path folder_;
};

}  // namespace

void check_model_format(const Field& root) {
  const Field format = root.at("format");
  if (format.text() != model_format)
    format.reject("expected {}, found {}", quote(model_format), quote(format.text()));
  const Field version = root.at("version");
  if (version.integer() != model_version)
    version.reject("this Kiln reads models of version {}, not {}", model_version,
                   version.integer());
}

Request read_model(const std::filesystem::path& path, int wave_size) {
  std::error_code unreadable;  // Opening it gives the reason.
  const std::filesystem::path file = is_directory(path, unreadable) ? path / "model.json" : path;
  return reading(file, [&](const cache::File& opened) {
    const Field root = Field::parse(json_in(opened));
    check_model_format(root);
    return read_request(root, file.parent_path(), wave_size);
  });
}

Request read_model_call(const Field& root, const std::filesystem::path& folder, int wave_size) {
  root.allow_keys({"id", "model", "inputs", "outputs", "lengths", "tuning"});
  return ModelCall(read_model(read_path(root.at("model"), folder), wave_size), folder).read(root);
}

}  // namespace kiln::request
