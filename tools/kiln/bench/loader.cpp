#include "bench/loader.h"

#include <kiln/reports.h>

#include <map>
#include <nlohmann/json.hpp>

#include "values.h"

namespace kiln::tool {
namespace {

/// A request without its inputs' `random` keys, and what those held, by input.
struct Undrawn {
  explicit Undrawn(const std::string& request) : text(request) {
    // Sorted by key, as the plan's inputs are.
    auto parsed = nlohmann::json::parse(request, nullptr, true, true);
    if (!parsed.contains("inputs") || parsed.contains("model")) return;
    std::size_t number = 0;
    for (nlohmann::json& input : parsed["inputs"]) {
      // A constant is no input of the plan, and is folded before anything could be drawn into it.
      if (input.is_object() && input["constant"] == true) continue;
      if (input.is_object() && input["data"].is_null() && input["file"].is_null() &&
          input["state"].is_null()) {
        settings[number] = std::exchange(input["random"], nullptr);
        if (input["dtype"].is_null()) input["dtype"] = "float32";
      }
      ++number;
    }
    text = parsed.dump();
  }

  std::string text;
  std::map<std::size_t, nlohmann::json> settings;
};

/// From its lowest address to its highest.
Tensor memory_of(const Tensor& tensor) {
  if (tensor.size() == 0) return tensor;
  std::int64_t lowest = 0;
  std::int64_t highest = 0;
  for (std::size_t axis = 0; axis < tensor.shape().size(); ++axis)
    (tensor.strides()[axis] < 0 ? lowest : highest) +=
        (tensor.shape()[axis] - 1) * tensor.strides()[axis];
  return tensor.view({highest - lowest + 1}, {}, lowest);
}

void draw(const Runtime& runtime, const Tensor& memory, const nlohmann::json& settings,
          std::size_t number) {
  const auto setting = [&](const char* key, auto absent) {
    return settings.contains(key) && settings[key].is_number()
               ? settings[key].get<decltype(absent)>()
               : absent;
  };
  // Two inputs with one seed would let a branch or a comparison go one way throughout.
  Attributes attributes = {{"shape", memory.shape()},
                           {"dtype", memory.dtype()},
                           {"seed", setting("seed", std::uint32_t{0}) + (number << 32)}};
  const char* op = "random_normal";
  if (!is_float(memory.dtype())) {
    op = "random_int";
    attributes["min"] = setting("low", std::int64_t{0});
    attributes["max"] =
        setting("high", std::int64_t{memory.dtype() == DType::boolean ? 2 : 100}) - 1;
  } else if (settings.contains("low") || settings.contains("high")) {
    op = "random_uniform";
    attributes["min"] = setting("low", 0.0);
    attributes["max"] = setting("high", 1.0);
  }
  runtime.call_into(op, {}, {runtime.wrap(memory.data(), memory.spec())}, attributes);
}

Options for_drawing(Options options) {
  options.specialize = Specialize::dynamic;
  options.no_compile = false;
  options.record = "";
  return options;
}

}  // namespace

Loader::Loader(const Runtime& runtime, Options options)
    : runtime_(runtime), options_(for_drawing(std::move(options))), drawer_(options_) {}

PreparedRequest Loader::load(const std::string& request,
                             const std::filesystem::path& folder) const {
  explain(request, {.target = runtime_.device().target, .folder = folder},
          options_);  // Refuses a bad request, as it was written.
  const Undrawn undrawn(request);
  PreparedRequest prepared = prepare_request(runtime_, undrawn.text, folder);
  runtime_.default_stream().synchronize();
  for (const auto& [number, settings] : undrawn.settings)
    draw(drawer_, memory_of(std::get<Tensor>(prepared.inputs.at(number))), settings, number);
  drawer_.default_stream().synchronize();
  return prepared;
}

PreparedRequest duplicate(const PreparedRequest& original, const Runtime& runtime,
                          const std::string& request, const std::filesystem::path& folder) {
  PreparedRequest copy = prepare_request(runtime, Undrawn(request).text, folder);
  for (std::size_t i = 0; i < original.inputs.size(); ++i) {
    const auto* input = std::get_if<Tensor>(&original.inputs[i]);
    if (input == nullptr) continue;
    const Tensor memory = memory_of(*input);
    std::vector<std::byte> bytes(static_cast<std::size_t>(memory.size()) * size_of(memory.dtype()));
    memory.read(bytes);
    memory_of(std::get<Tensor>(copy.inputs[i])).write(bytes);
  }
  return copy;
}

}  // namespace kiln::tool
