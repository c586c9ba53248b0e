#include <kiln/reports.h>

#include <nlohmann/json.hpp>

#include "runtime/backends/compiler.h"
#include "runtime/backends/driver.h"
#include "runtime/core/dtype.h"
#include "runtime/core/error.h"
#include "runtime/core/options.h"
#include "runtime/ops/operator.h"
#include "runtime/request/json.h"

namespace kiln {
namespace {

using Json = nlohmann::ordered_json;

std::string text_of(const Json& report) {
  return report.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Json describe(const ops::Operator& op) {
  constexpr std::array types = {"number", "element", "integer", "flag",
                                "list",   "dtype",   "word",    "text"};
  Json attributes = Json::array();
  for (const ops::AttributeRule& rule : op.attributes) {
    Json& each =
        attributes.emplace_back(Json{{"name", rule.name},
                                     {"type", types.at(static_cast<std::size_t>(rule.type))},
                                     {"required", rule.required}});
    if (rule.fallback) each["default"] = Json::parse(request::json_attribute(*rule.fallback));
    if (!rule.choices.empty()) each["choices"] = rule.choices;
  }
  Json dtypes = Json::array();
  for (const DType dtype : all_dtypes()) {
    if (accepts(op, dtype)) dtypes.push_back(name_of(dtype));
  }
  return {{"name", op.name},
          {"summary", op.summary},
          {"inputs", op.inputs},
          {"attributes", attributes},
          {"dtypes", dtypes}};
}

Json describe(const DeviceInfo& device) {
  return {{"id", device.id},
          {"name", device.name},
          {"target", device.target},
          {"wave_size", device.wave_size},
          {"memory_bytes", device.memory_bytes}};
}

}  // namespace

std::string_view version() { return KILN_VERSION; }

std::string describe_operators(std::string_view name) {
  Json report = Json::array();
  for (const ops::Operator& op :
       name.empty() ? ops::all_operators() : std::span(&ops::find_operator(name), 1))
    report.push_back(describe(op));
  return text_of(report);
}

std::string describe_system(const Options& options) {
  const Options resolved = resolve(options);
  const Log log(resolved);
  Json report = {{"version", KILN_VERSION},
                 {"device", open_driver(*resolved.device, log)->info().id},
                 {"devices", Json::array()},
                 {"compilers", Json::array()},
                 {"missing", Json::array()}};
  for (const Backend backend : {Backend::cuda, Backend::hip, Backend::host}) {
    const auto missing = [&](std::string_view what, const Error& error) {
      report["missing"].push_back(
          {{"backend", name_of(backend)}, {"what", what}, {"reason", error.what()}});
    };
    std::string target;  // The first device's, which the compiler is to suit.
    // A vendor's devices are numbered without gaps, so the first failure ends them.
    for (int ordinal = 0; ordinal == 0 || backend != Backend::host; ++ordinal) {
      try {
        const std::string id =
            backend == Backend::host ? "host" : fmt::format("{}:{}", name_of(backend), ordinal);
        report["devices"].push_back(describe(open_driver(id, log)->info()));
        if (ordinal == 0) target = report["devices"].back()["target"];
      } catch (const Error& error) {
        if (ordinal == 0) missing("device", error);
        break;
      }
    }
    try {
      const std::unique_ptr<Compiler> compiler = find_compiler(backend, {target, !target.empty()});
      report["compilers"].push_back({{"backend", name_of(backend)},
                                     {"location", compiler->location()},
                                     {"identity", compiler->identity()}});
    } catch (const Error& error) {
      missing("compiler", error);
    }
  }
  report["cache"] = {{"folder", resolved.cache_dir.value_or("").string()},
                     {"cap", *resolved.cache_size}};
  return text_of(report);
}

}  // namespace kiln
