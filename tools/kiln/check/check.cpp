#include <kiln/kiln.h>
#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <set>

#include "check/verdict.h"
#include "commands.h"
#include "report/report_file.h"
#include "report/run_facts.h"

namespace kiln::tool {
namespace conformance {
namespace {

/// A request, and how to judge it.
struct Trial {
  const Case* source;
  Json request;
  decltype(&judge_forward) judge;
};

struct Failure {
  Error error;
  Json request;
};

Json request_for(const std::string& op, std::vector<Json> inputs, const Json& attrs) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].contains("random")) inputs[i]["random"]["seed"] = i + 1;
  }
  return {{"op", op}, {"inputs", inputs}, {"attrs", attrs}};
}

class Checker {
 public:
  Checker(const Invocation& given, const Options& options)
      : given_(given), options_(options), runtime_(options) {
    for (const Json& op : Json::parse(describe_operators())) dtypes_[op["name"]] = op["dtypes"];
  }

  int run() {
    const Cases cases = chosen_cases();
    if (cases.empty())
      throw Error(ErrorKind::invalid_argument,
                  "none of these operators is checked in these dtypes");
    const std::optional<ReportFile> file(given_.report);
    Json record = file ? describe_run("check", runtime_, options_) : Json();
    std::vector<Trial> forward;
    for (const Case& each : cases)
      forward.push_back({&each, request_for(each.op, each.inputs, each.attrs), judge_forward});
    try_all(forward, "calls");
    // These waited for the shapes of the forward results.
    try_all(std::exchange(gradients_, {}), "gradients");
    report();
    if (file) file->add(with_results(std::move(record)));
    return failures_.empty() ? 0 : 1;
  }

 private:
  bool is_chosen(const std::string& op) const {
    const auto names = [&](const std::string& name) {
      return name == op || name == op + "_backward";
    };
    return given_.only.empty() || std::ranges::any_of(given_.only, names);
  }

  bool takes(const std::string& op, DType dtype) const {
    return std::ranges::count(dtypes_.at(op), name_of(dtype)) > 0;
  }

  Cases chosen_cases() const {
    for (const std::string& name : given_.only)
      describe_operators(name);  // Refuses an unknown one.
    Cases cases;
    for (const std::string& name : given_.dtypes.empty() ? dtypes_.at("copy") : given_.dtypes) {
      const DType dtype = parse_dtype(name);
      for (const auto group :
           {elementwise_cases, movement_cases, resampling_cases, fill_cases, reduction_cases,
            row_cases, window_cases, contraction_cases, attention_cases, order_cases}) {
        std::ranges::copy_if(group(dtype), std::back_inserter(cases), [&](const Case& each) {
          return is_chosen(each.op) && takes(each.op, dtype);
        });
      }
    }
    return cases;
  }

  void try_all(const std::vector<Trial>& trials, std::string_view what) {
    if (trials.empty()) return;
    std::string manifest;
    for (const Trial& trial : trials) manifest += trial.request.dump() + "\n";
    try {
      kiln::warm(manifest, {}, options_);
    } catch (const Error&) {
      // It only saves time. What stopped it is reported below, if it stops a call too.
    }
    for (std::size_t i = 0; i < trials.size(); ++i) {
      operators_.insert(trials[i].request["op"]);
      if (const std::optional<Error> fault = attempt(trials[i])) {
        failures_.push_back({*fault, trials[i].request});
      } else {
        ++passed_;
      }
      show_progress(what, i + 1, trials.size());
    }
  }

  std::optional<Error> attempt(const Trial& trial) {
    try {
      const PreparedRequest request = prepare_request(runtime_, trial.request.dump());
      request.plan.launch(request.inputs, request.outputs);
      runtime_.default_stream().synchronize();
      if (trial.judge == judge_forward) add_gradient(*trial.source, request);
      const std::optional<std::string> mismatch = trial.judge(*trial.source, request);
      return mismatch ? std::optional(Error(ErrorKind::device, *mismatch)) : std::nullopt;
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::unavailable) throw;
      return error;
    }
  }

  void add_gradient(const Case& each, const PreparedRequest& forward) {
    const std::string op = each.op + "_backward";
    if (!each.smooth || !dtypes_.contains(op) ||
        !takes(op, std::get<Tensor>(forward.inputs[0]).dtype()))
      return;
    std::vector inputs = each.inputs;
    inputs.insert(inputs.begin(), some(forward.outputs[0].dtype(), forward.outputs[0].shape()));
    gradients_.push_back({&each, request_for(op, inputs, each.attrs), judge_gradient});
  }

  /// Without --json it is JSON Lines with comments, which `kiln run` takes as it is.
  void report() const {
    const DeviceInfo& device = runtime_.device();
    if (given_.json) {
      Json failures = Json::array();
      for (const auto& [error, request] : failures_)
        failures.push_back({{"message", error.what()}, {"request", request}});
      return print_json({{"device", device.id},
                         {"operators", operators_},
                         {"passed", passed_},
                         {"failures", failures}});
    }
    for (const auto& [error, request] : failures_) {
      std::string message = error.what();
      std::ranges::replace(message, '\n', ' ');
      print(
          fmt::format("// {}: {}\n{}", request["op"].get<std::string>(), message, request.dump()));
    }
    print(fmt::format("// {} ({}): {} operators; {} cases passed, and {} failed", device.id,
                      device.name, operators_.size(), passed_, failures_.size()));
  }

  /// Completes a run of the device report.
  Json with_results(Json record) const {
    record["only"] = given_.only;
    record["dtypes"] = given_.dtypes;
    record["operators"] = operators_.size();
    record["passed"] = passed_;
    record["failures"] = Json::array();
    for (const auto& [error, request] : failures_)
      record["failures"].emplace_back(describe_failure(error))["request"] = request;
    return record;
  }

  const Invocation& given_;
  Options options_;
  Runtime runtime_;
  /// That each operator takes.
  std::map<std::string, std::vector<std::string>> dtypes_;
  std::vector<Trial> gradients_;
  std::set<std::string> operators_;
  std::size_t passed_ = 0;
  std::vector<Failure> failures_;
};

}  // namespace
}  // namespace conformance

int check(const Invocation& given) {
  // These are the kernels that a new call gets, and they serve several cases each.
  Options options = given.options;
  const char* mode = std::getenv("KILN_SPECIALIZE");
  if (!options.specialize && (mode == nullptr || *mode == '\0'))
    options.specialize = Specialize::dynamic;
  return conformance::Checker(given, options).run();
}

}  // namespace kiln::tool
