// kiln tune: tries the options of each tunable parameter of a request's plan in turn, and keeps
// what is fastest.

#include <kiln/reports.h>
#include <kiln/requests.h>
#include <kiln/warm.h>
#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "bench/loader.h"
#include "bench/timer.h"
#include "commands.h"
#include "input.h"
#include "output.h"
#include "values.h"

namespace kiln::tool {
namespace {

/// A smaller gain may be noise, and is not worth leaving the usual plan for.
constexpr double least_gain = 1.02;

/// Each is an option for this parameter, and then for any that must be searched together with it.
std::vector<std::vector<std::string>> ways_to_set(const Json& tunable) {
  std::vector<std::vector<std::string>> ways;
  for (const Json& combination : tunable.value("combinations", Json::array())) {
    ways.emplace_back();
    for (const Json& option : combination) ways.back().push_back(option.dump());
  }
  if (ways.empty()) {
    for (const Json& option : tunable["options"]) ways.push_back({option.get<std::string>()});
  }
  return ways;
}

class Tuner {
 public:
  Tuner(const Invocation& given, std::filesystem::path folder)
      : options_(for_trials(given.options)),
        folder_(std::move(folder)),
        runtime_(options_),
        loader_(runtime_, options_),
        timer_(runtime_) {}

  Json explain(std::string_view manifest) const {
    return nlohmann::json::parse(
        kiln::explain(manifest, {.target = runtime_.device().target, .folder = folder_}, options_));
  }

  /// Starts from the request's own tuning, if it has one.
  Json tune(Json request) {
    if (!request.contains("format")) request.erase("version");
    request.erase("specialize");
    Json best = request.value("tuning", Json::object());
    request["tuning"] = Json::object();
    const Trial usual = run_once(request);
    const std::vector<Values>& expected = usual.outputs;
    const double usual_time = timer_.measure(usual.loaded).microseconds;
    Json report = {{"usual", usual_time},
                   {"tuned", usual_time},
                   {"tuning", Json::object()},
                   {"candidates", Json::array()}};
    const auto consider = [&](const Json& candidate) {
      const Json& trial = report["candidates"].emplace_back(try_out(candidate, expected));
      if (trial.contains("error") ||
          trial["microseconds"].get<double>() * least_gain >= report["tuned"].get<double>())
        return;
      report["tuned"] = trial["microseconds"];
      report["tuning"] = trial["tuning"];
    };
    if (!best.empty()) consider(with_tuning(request, best));

    // Which parameters there are depends on the earlier ones.
    for (std::size_t turn = 0, together = 1;; turn += together) {
      request["tuning"] = report["tuning"];
      const Json tunables = explain(request.dump())[0]["dials"];
      if (turn >= tunables.size()) break;
      Json candidates = Json::array();
      for (const std::vector<std::string>& options : ways_to_set(tunables[turn])) {
        together = options.size();
        Json candidate = request;
        bool differs = false;
        for (std::size_t i = 0; i < together; ++i) {
          const Json& tunable = tunables[turn + i];
          candidate["tuning"][tunable["name"].get<std::string>()] = options[i];
          differs |= options[i] != tunable["chosen"].get<std::string>();
        }
        if (differs) candidates.push_back(std::move(candidate));
      }
      compile(candidates);
      for (std::size_t i = 0; i < candidates.size(); ++i) {
        consider(candidates[i]);
        show_progress(tunables[turn]["name"].get<std::string>(), i + 1, candidates.size());
      }
    }
    store_tuning(runtime_, request.dump(), folder_);
    return report;
  }

 private:
  struct Trial {
    PreparedRequest loaded;
    std::vector<Values> outputs;
  };

  static Options for_trials(Options options) {
    options.record = "";
    return options;
  }

  static Json with_tuning(Json request, const Json& tuning) {
    request["tuning"] = tuning;
    return request;
  }

  /// On all the cores. One that fails will fail again when it is tried.
  void compile(const Json& requests) const {
    Options options = options_;
    if (options.specialize != Specialize::dynamic) options.specialize = Specialize::exact;
    if (!requests.empty())
      kiln::warm(requests.dump(), {.targets = {runtime_.device().target}, .folder = folder_},
                 options);
  }

  /// The inputs are the same each time. The outputs are spoilt first, or they could still hold an
  /// earlier candidate's result.
  Trial run_once(const Json& request) const {
    PreparedRequest loaded = loader_.load(request.dump(), folder_);
    for (const Tensor& output : loaded.outputs) {
      if (!is_input(loaded, output))
        output.write(std::vector(static_cast<std::size_t>(output.size()) * size_of(output.dtype()),
                                 std::byte{0x7b}));
    }
    const Counters counters(loaded);
    loaded.plan.launch(loaded.inputs, loaded.outputs);
    std::vector<Values> outputs(loaded.outputs.begin(), loaded.outputs.end());
    counters.rewind();
    return {std::move(loaded), std::move(outputs)};
  }

  Json try_out(const Json& request, const std::vector<Values>& expected) {
    Json trial = {{"tuning", request["tuning"]}};
    try {
      const auto [loaded, outputs] = run_once(request);
      for (std::size_t i = 0; i < expected.size(); ++i) outputs[i].require_close_to(expected[i]);
      trial["microseconds"] = timer_.measure(loaded).microseconds;
    } catch (const Error& error) {
      trial["error"] = error.what();
      complain({error.kind(),
                fmt::format("leaving out {}: {}", request["tuning"].dump(), error.what())});
    }
    return trial;
  }

  Options options_;
  std::filesystem::path folder_;
  Runtime runtime_;
  Loader loader_;
  Timer timer_;
};

}  // namespace

int tune(const Invocation& given) {
  Input input(given.file, Input::Purpose::run);
  Tuner tuner(given, input.folder());
  Json report = Json::array();
  std::vector<std::vector<std::string>> rows = {
      {"REQUEST", "CANDIDATES", "USUAL US", "TUNED US", "TUNING"}};
  int status = 0;
  int number = 0;
  for (const Json& explained : tuner.explain(input.read_all(max_manifest_bytes))) {
    ++number;
    if (!explained.contains("dials")) continue;  // A user's own kernel has no plan.
    try {
      Json result = {{"request", number}};
      result.update(tuner.tune(explained["request"]));
      rows.push_back({std::to_string(number), std::to_string(result["candidates"].size()),
                      fmt::format("{:.1f}", result["usual"].get<double>()),
                      fmt::format("{:.1f}", result["tuned"].get<double>()),
                      result["tuning"].dump()});
      report.push_back(result);
    } catch (const Error& error) {
      const int own = complain({error.kind(), fmt::format("request {}: {}", number, error.what())});
      if (status == 0) status = own;
    }
  }
  given.json ? print_json(report) : print_table(rows);
  return status;
}

}  // namespace kiln::tool
