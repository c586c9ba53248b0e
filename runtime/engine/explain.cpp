#include "runtime/engine/explain.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "runtime/backends/driver.h"
#include "runtime/core/layout.h"
#include "runtime/core/text.h"
#include "runtime/engine/bundled_operators.h"
#include "runtime/engine/folded.h"
#include "runtime/engine/survey.h"
#include "runtime/jit/binary_store.h"
#include "runtime/request/manifest.h"
#include "runtime/request/record.h"

namespace kiln {
namespace {

using Json = nlohmann::ordered_json;

/// Each costs a pass over both keys, and a source may differ in thousands of headers.
constexpr std::size_t most_differences = 16;

/// The labels of the fields that differ. A bundle's keys say nothing of the compiler, and match
/// any.
std::vector<std::string> differences(const cache::Key& ours, const cache::Key& theirs) {
  std::map<std::string_view, std::array<std::vector<std::string_view>, 2>> values;
  for (const auto& [label, value] : ours.fields()) values[label][0].push_back(value);
  for (const auto& [label, value] : theirs.fields()) values[label][1].push_back(value);
  std::vector<std::string> labels;
  for (const auto& [label, both] : values) {
    const bool of_compiler = label == "compiler" || label == "installed headers";
    if (both[0] != both[1] && (!of_compiler || !both[1].empty())) labels.emplace_back(label);
  }
  return labels;
}

/// The first line at which two fields part, from each.
Json contrast(const cache::Key& ours, const cache::Key& theirs, const std::string& label) {
  const auto wanted = split(join(ours.values(label), " "), "\n");
  const auto stored = split(join(theirs.values(label), " "), "\n");
  const auto [a, b] = std::ranges::mismatch(wanted, stored);
  return {{"part", label},
          {"wanted", a != wanted.end() ? *a : ""},
          {"stored", b != stored.end() ? *b : ""}};
}

class Explainer {
 public:
  Explainer(const Options& options, const Log& log, Target target, const ExplainOptions& how)
      : options_(options),
        log_(log),
        target_(std::move(target)),
        after_(how.after),
        compiler_(how.assembly ? find_compiler(target_.backend, {target_.name}) : nullptr),
        store_(options, log) {
    define_bundled_operators(store_, log);
  }

  Json explain(const request::Record& record) {
    if (const auto* source = std::get_if<Source>(&record.what))
      return {{"target", target_.name}, {"kernels", {describe(*source)}}};
    const Computation computation = fold(std::get<Computation>(record.what), target_);
    const bool has_ranges = !computation.lengths.empty();
    Compilation compilation(computation.at_longest(), target_, tunings_, after_);
    const auto is_stored = [&](const Source& source, Origin furthest) {
      return store_.find(source, target_, furthest).has_value();
    };
    const Specialize mode = record.mode.value_or(*options_.specialize);
    const Variant variant =
        has_ranges
            ? Variant::dynamic
            : compilation.find_variant(mode, store_, is_stored).value_or(variant_to_compile(mode));
    const Executable& executable = compilation.executable(variant);
    for (const std::string& warning : compilation.warnings(variant)) log_.warn(warning);

    constexpr std::array names = {"exact", "dynamic", "any_alignment"};
    Json report = {{"target", target_.name},
                   {"variant", names.at(static_cast<std::size_t>(variant))},
                   {"workspace_bytes", executable.workspace_bytes},
                   {"dials", Json::array()},
                   {"kernels", Json::array()}};
    for (const auto& [name, options, chosen, combinations] : executable.kernels.tunables) {
      report["dials"].push_back({{"name", name}, {"chosen", chosen}, {"options", options}});
      if (!combinations.empty()) report["dials"].back()["combinations"] = combinations;
    }
    has_ranges ? add_range(computation, report) : add_launches(computation, executable, report);
    if (computation.folded) add_folding(computation, report);
    if (!after_.empty()) report["ir"] = compilation.printed(variant);
    return report;
  }

 private:
  void add_launches(const Computation& computation, const Executable& executable, Json& report) {
    std::vector<Json> described;
    for (const Source& source : executable.kernels.sources) described.push_back(describe(source));
    Json& kernels = report["kernels"];
    for (const passes::Dispatch& dispatch : executable.dispatches)
      kernels.push_back(with_launch(described[dispatch.source], dispatch, computation));
  }

  /// Each kernel once, as the first lengths that need it launch it.
  void add_range(const Computation& computation, Json& report) {
    const Survey found = survey(computation, Constants::as_given, target_, tunings_,
                                Parallelism::of(options_), log_);
    report["workspace_bytes"] = found.workspace_bytes;
    for (const Survey::Need& need : found.kernels) {
      Json& kernel = report["kernels"].emplace_back(
          with_launch(describe(need.source), need.dispatch, computation));
      for (std::size_t i = 0; i < need.lengths.size(); ++i)
        kernel["lengths"][computation.lengths[i].name] = need.lengths[i];
    }
  }

  void add_folding(const Computation& computation, Json& report) {
    std::size_t bytes = 0;
    for (const passes::Folding::Constant& constant : computation.folded->folding.constants())
      bytes += element_bytes(constant.spec);
    report["constant_bytes"] = bytes;
    Json& kernels = report["prelude"] = Json::array();
    for (const Source& source : prelude_sources(computation, target_))
      kernels.push_back(describe(source));
  }

  static Json with_launch(Json kernel, const passes::Dispatch& dispatch,
                          const Computation& computation) {
    Json& operators = kernel["ops"] = Json::array();
    for (const std::size_t step : dispatch.operators)
      operators.push_back(computation.steps[step].op);
    kernel["grid"] = dispatch.geometry.grid;
    kernel["block"] = dispatch.geometry.block;
    kernel["shared_bytes"] = dispatch.geometry.shared_bytes;
    return kernel;
  }

  Json describe(const Source& source) {
    const auto found = store_.find(source, target_, Origin::remote);
    Json kernel = {
        {"name", source.kernels.front()}, {"source", source.source}, {"cached", found.has_value()}};
    constexpr std::array places = {"bundle", "disk", "remote"};
    if (found) kernel["found_in"] = places.at(static_cast<std::size_t>(found->origin));
    if (!found) kernel["nearest"] = nearest_to(store_.key_for(source, target_));
    if (compiler_) kernel["assembly"] = compiler_->assembly(source, target_);
    return kernel;
  }

  /// Null if nothing is stored.
  Json nearest_to(const cache::Key& key) {
    if (!stored_) stored_ = store_.stored_keys();
    if (stored_->empty()) return nullptr;
    const cache::Key& nearest =
        *std::ranges::min_element(*stored_, {}, [&](const cache::Key& other) {
          return std::pair(key.values("kernel") != other.values("kernel"),
                           differences(key, other).size());
        });
    Json parts = Json::array();
    for (const std::string& label : differences(key, nearest)) {
      if (parts.size() < most_differences) parts.push_back(contrast(key, nearest, label));
    }
    return {{"name", nearest.value("kernel")}, {"differs", parts}};
  }

  const Options& options_;
  const Log& log_;
  Target target_;
  std::string_view after_;
  /// Null unless assembly is wanted.
  std::unique_ptr<Compiler> compiler_;
  BinaryStore store_;
  StoredTunings tunings_{store_};
  std::optional<std::vector<cache::Key>> stored_;
};

}  // namespace

std::string explain_resolved(std::string_view manifest, const ExplainOptions& how,
                             const Options& options) {
  if (!how.after.empty() && std::ranges::count(passes::pass_names, how.after) == 0)
    reject_unknown("pass", how.after, {passes::pass_names.begin(), passes::pass_names.end()});
  const Log log(options);
  const Target target =
      how.target.empty() ? open_driver(*options.device, log)->target() : find_target(how.target);
  Explainer explainer(options, log, target, how);
  Json report = Json::array();
  const std::vector<Error> errors =
      request::for_each_request(manifest, [&](const request::Field& root) {
        report.push_back(
            explainer.explain(request::read_record(root, how.folder, target.wave_size)));
        report.back()["request"] = root.json();
      });
  if (!errors.empty()) throw Error(errors.front());
  return report.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace kiln
