#include "runtime/request/record.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "runtime/core/layout.h"
#include "runtime/core/options.h"
#include "runtime/core/scalar.h"
#include "runtime/request/request.h"
#include "runtime/request/source.h"
#include "runtime/user/definition.h"
#include "runtime/user/source_check.h"

namespace kiln::request {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::int64_t format_version = 1;

Source read_module(const Field& root, const std::filesystem::path& folder) {
  root.allow_keys({"id", "source", "file", "kernels", "headers", "include_dirs", "options"});
  Source source = read_source(root, folder, SourceText::stands_alone);
  for (const Field& kernel : root.at("kernels").items()) source.kernels.push_back(kernel.text());
  check_source(source);
  return source;
}

/// Writes a call's parts, with the names of its lengths in place of their markers.
class CallWriter {
 public:
  explicit CallWriter(const Computation& computation)
      : lengths_(computation.lengths), expressions_(computation.expressions) {}

  Json with_layout_of(const TensorSpec& spec, Json object) const {
    // With lengths, a spec is as its caller gave it.
    if (lengths_.empty() ? !is_row_major(spec) : !spec.strides.empty())
      object["strides"] = integers(spec.strides);
    if (spec.align != widest_access) object["align"] = spec.align;
    return object;
  }

  /// Of a number, only the kind counts.
  Json input(const OperandSpec& input) const {
    if (const auto* spec = std::get_if<TensorSpec>(&input))
      return with_layout_of(*spec,
                            {{"dtype", name_of(spec->dtype)}, {"shape", integers(spec->shape)}});
    const Kind kind = kind_of(std::get<Scalar>(input));
    return kind == Kind::boolean ? Json(true) : kind == Kind::integer ? Json(1) : Json(1.0);
  }

  Json step(const Computation::Step& step, Json inputs) const {
    Json written = {{"op", step.op}, {"inputs", std::move(inputs)}};
    for (const auto& [name, attribute] : step.attributes) {
      const auto* list = std::get_if<Dims>(&attribute.value());
      Json& value = written["attrs"][name] =
          list != nullptr ? integers(*list) : Json::parse(json_attribute(attribute));
      if (value.is_number_integer() && !value.is_number_unsigned()) value = integer(value);
    }
    return written;
  }

 private:
  Json integer(std::int64_t number) const {
    if (const auto* expression = expressions_.marked_by(number)) return expression->text();
    const std::optional<std::size_t> length = length_marked_by(number, lengths_.size());
    return length ? Json(lengths_[*length].name) : Json(number);
  }

  Json integers(const Dims& numbers) const {
    Json list = Json::array();
    for (const std::int64_t number : numbers) list.push_back(integer(number));
    return list;
  }

  std::span<const NamedLength> lengths_;
  const LengthExpressions& expressions_;
};

std::string value_name(std::size_t value) { return fmt::format("v{}", value); }

}  // namespace

Record read_record(const Field& root, const std::filesystem::path& folder, int wave_size) {
  if (root.find("format")) return {read_request(root, folder, wave_size).computation, std::nullopt};
  if (const auto version = root.find("version"); version && version->integer() != format_version) {
    version->reject("this Kiln reads records of version {}, not {}", format_version,
                    version->integer());
  }
  std::optional<Specialize> mode;
  if (const auto given = root.find("specialize")) mode = parse_specialize(given->text());
  const Field rest = root.without({"version", "specialize"});
  if (rest.find("source") || rest.find("file")) return {read_module(rest, folder), mode};
  const Form form = root.find("version") ? Form::record : Form::request;
  return {read_request(rest, folder, wave_size, form).computation, mode};
}

std::string record_of(const Computation& computation, const ir::Signature& signature,
                      Specialize mode) {
  Json record = {{"version", format_version}, {"specialize", name_of(mode)}};
  for (const auto& [name, least, most] : computation.lengths)
    record["lengths"][name] = {least, most};
  const CallWriter write(computation);
  const bool is_bound = computation.lengths.empty();
  // A signature has the folded constants in place of the original ones, which are normalised.
  std::vector<OperandSpec> input_specs = computation.inputs;
  const std::size_t callers = input_specs.size() - computation.frozen;
  if (is_bound) std::copy_n(signature.inputs.begin(), callers, input_specs.begin());
  Json outputs = Json::array();
  for (const TensorSpec& spec : signature.callers_outputs()) {
    const TensorSpec layout = is_bound                      ? spec
                              : computation.outputs.empty() ? TensorSpec()
                                                            : computation.outputs[outputs.size()];
    outputs.push_back(write.with_layout_of(layout, {{"dtype", name_of(spec.dtype)}}));
  }

  if (computation.results.empty()) {
    Json inputs = Json::array();
    for (const OperandSpec& input : input_specs) inputs.push_back(write.input(input));
    record.update(write.step(computation.steps.front(), std::move(inputs)));
  } else {
    // These keep their values, which may decide the form of an attention kernel.
    std::map<std::size_t, Scalar> in_place = computation.literals;
    std::size_t next_value = 0;
    for (const OperandSpec& input : input_specs) {
      Json written = write.input(input);
      if (next_value >= callers) written["constant"] = true;
      if (!in_place.contains(next_value))
        append(record["inputs"], value_name(next_value), std::move(written));
      ++next_value;
    }
    for (const Scalar& constant : computation.constants) in_place.emplace(next_value++, constant);
    const auto operand = [&](std::size_t value) {
      const auto number = in_place.find(value);
      return number != in_place.end() ? Json::parse(json_attribute(number->second))
                                      : Json(value_name(value));
    };
    for (const Computation::Step& step : computation.steps) {
      Json inputs = Json::array();
      for (const std::size_t input : step.inputs) inputs.push_back(operand(input));
      Json& written = record["ops"].emplace_back(write.step(step, std::move(inputs)));
      for (std::size_t i = 0; i < *step.outputs; ++i)
        written["outputs"].push_back(value_name(next_value++));
    }
    for (std::size_t i = 0; i < outputs.size(); ++i)
      outputs[i]["name"] = value_name(computation.results[i]);
  }
  record["outputs"] = std::move(outputs);
  if (computation.tuning) record["tuning"] = *computation.tuning;
  for (const auto& [name, definition] : computation.definitions())
    record["define"].push_back(Json::parse(definition->json));
  return record.dump();
}

std::string record_of(const Source& source) {
  Json record = {{"version", format_version}, {"kernels", source.kernels}};
  write_source(source, record);
  return record.dump();
}

}  // namespace kiln::request
