#include <kiln/requests.h>
#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <random>

#include "bench/loader.h"
#include "bench/timer.h"
#include "bench/workloads.h"
#include "commands.h"
#include "input.h"
#include "output.h"
#include "report/report_file.h"
#include "report/run_facts.h"

namespace kiln::tool {
namespace {

/// The CPU takes the reference workloads at this fraction of their size.
constexpr std::int64_t host_shrink = 256;
/// A copy of less than 32 MiB would time mostly its launch.
constexpr std::int64_t most_copy_shrink = 32;
constexpr std::int64_t samples = 256;

/// What a launch has to read and write, at the least.
double bytes_moved(const Workload& workload, const PreparedRequest& request) {
  double bytes = 0;
  const auto count = [&](const Tensor& tensor) {
    auto own = static_cast<double>(size_of(tensor.dtype()));
    for (std::size_t axis = 0; axis < tensor.shape().size(); ++axis) {
      if (tensor.strides()[axis] != 0) own *= static_cast<double>(tensor.shape()[axis]);
    }
    bytes += own;
  };
  // A gather reads only as much as it writes.
  const bool gathers =
      nlohmann::json::parse(workload.request, nullptr, true, true)["op"] == "gather";
  for (const Operand& input : request.inputs) {
    if (const auto* tensor = std::get_if<Tensor>(&input))
      count(gathers && &input == request.inputs.data() ? request.outputs[0] : *tensor);
  }
  std::ranges::for_each(request.outputs, count);
  return bytes;
}

void require_value(const Values& output, std::int64_t index, double expected, double slack) {
  if (output.holds(index, expected, slack)) return;
  throw Error(ErrorKind::device, fmt::format("element {} of the output is {}, not {}", index,
                                             output[index], expected));
}

/// Both ends of the output, and a sample of the rest.
void check_against_loop(const Workload& workload, const PreparedRequest& timed) {
  std::vector<Values> inputs;
  for (const Operand& input : timed.inputs) inputs.emplace_back(std::get<Tensor>(input));
  const Values output(timed.outputs[0]);
  std::mt19937_64 random(1);  // NOLINT(cert-msc51-cpp): the same sample on every run.
  for (std::int64_t i = 0; i < std::min(samples, output.size()); ++i) {
    auto index = static_cast<std::int64_t>(random() % static_cast<std::uint64_t>(output.size()));
    if (i < 2 || output.size() <= samples) index = i == 0 ? output.size() - 1 : i - 1;
    require_value(output, index, workload.expected(inputs, index), workload.slack);
  }
}

/// A user's request has no loop of its own, so the host back end is its reference. False if the
/// host cannot compile it, as with a user's kernel that has NVIDIA's own headers or instructions.
bool check_against_host(const Workload& workload, const PreparedRequest& timed, Options options,
                        int wave_size, const std::filesystem::path& folder) {
  options.device = wave_size == 64 ? "host64" : "host";
  options.no_compile = false;
  options.record = "";
  PreparedRequest reference;
  try {
    // An output in place has been through the plan many times, so both start from what it is now.
    reference = duplicate(timed, Runtime(options), workload.request, folder);
  } catch (const CompileError& error) {
    const std::string_view message = error.what();
    complain({error.kind(), fmt::format("{} is not checked: {}", workload.name,
                                        message.substr(0, message.find(":\n")))});
    return false;
  }
  timed.plan.launch(timed.inputs, timed.outputs);
  reference.plan.launch(reference.inputs, reference.outputs);
  for (std::size_t i = 0; i < timed.outputs.size(); ++i)
    Values(timed.outputs[i]).require_close_to(Values(reference.outputs[i]));
  return true;
}

std::vector<Workload> read_workloads(const std::string& name, Input& input) {
  if (!input.is_json_lines())
    return {{name, detail::quote_non_finite(input.read_all(max_request_bytes))}};
  std::vector<Workload> workloads;
  for (int number = 1; const auto line = input.read_line(max_request_bytes); ++number) {
    if (line->find('{') != std::string::npos)
      workloads.push_back({fmt::format("line {}", number), detail::quote_non_finite(*line)});
  }
  return workloads;
}

std::vector<Workload> choose_workloads(const std::vector<std::string>& only, std::int64_t shrink) {
  std::vector<Workload> all = reference_workloads(shrink);
  std::vector<Workload> chosen;
  std::vector<std::string> names;
  for (Workload& workload : all) {
    names.push_back(workload.name);
    if (only.empty() || std::ranges::count(only, workload.name) > 0)
      chosen.push_back(std::move(workload));
  }
  for (const std::string& name : only) {
    if (std::ranges::count(names, name) > 0) continue;
    throw Error(
        ErrorKind::invalid_argument,
        fmt::format("unknown workload '{}'; the choices are {}", name, fmt::join(names, ", ")));
  }
  return chosen;
}

/// A reference workload can pass one limit only: the device's memory. If too little of that is
/// free, only the vendor's name for the status tells it from the device's other failures.
bool is_lack_of_memory(const Error& error) {
  if (error.kind() == ErrorKind::limit) return true;
  const std::string_view message = error.what();
  return error.kind() == ErrorKind::device &&
         (message.ends_with("OUT_OF_MEMORY") || message.ends_with("OutOfMemory"));
}

class Bench {
 public:
  Bench(const Invocation& given, const Runtime& runtime, std::filesystem::path folder)
      : given_(given),
        runtime_(runtime),
        folder_(std::move(folder)),
        loader_(runtime, given.options),
        timer_(runtime) {}

  /// The user's own. Any failure ends the command.
  void time_requests(const std::vector<Workload>& workloads) {
    for (const Workload& workload : workloads) time_one(workload);
  }

  void time_reference(const std::vector<Workload>& workloads, std::int64_t shrink) {
    // The copy sets the scale, so on a small card it shrinks until it fits.
    while (!time_if_it_fits(copy_workload(shrink))) {
      if ((shrink *= 2) <= most_copy_shrink) continue;
      skipped_.emplace_back("copy");
      break;
    }
    if (!results_.empty()) copy_speed_ = speed_of(results_[0]);
    for (std::size_t i = 0; i < workloads.size(); ++i) {
      if (!time_if_it_fits(workloads[i])) skipped_.push_back(workloads[i].name);
      show_progress("workloads", i + 1, workloads.size());
    }
    if (copy_speed_ == 0) return;
    for (Json& result : results_) {
      const double copy_time = result["bytes"].get<double>() / copy_speed_ / 1e3;
      result["over_copy"] = result["microseconds"].get<double>() / copy_time;
    }
  }

  /// Returns the exit status.
  int print_results() const {
    given_.json ? print_as_json() : print_as_table();
    for (const auto& [name, error] : failures_) complain(error);
    return failures_.empty() ? 0 : 1;
  }

  /// Completes a run of the device report.
  Json with_results(Json record) const {
    record["clock"] = timer_.clock();
    record["copy_gb_per_second"] = copy_speed_ > 0 ? Json(copy_speed_) : Json();
    record["results"] = results_;
    for (Json& result : record["results"]) result.erase("request");
    record["skipped"] = skipped_;
    record["failures"] = Json::array();
    for (const auto& [name, error] : failures_)
      record["failures"].emplace_back(describe_failure(error))["name"] = name;
    return record;
  }

 private:
  /// A failure is noted, since the other workloads may still tell something of the device.
  bool time_if_it_fits(const Workload& workload) {
    try {
      time_one(workload);
    } catch (const Error& error) {
      if (is_lack_of_memory(error)) return false;
      if (error.kind() != ErrorKind::device && error.kind() != ErrorKind::compile) throw;
      failures_.emplace_back(
          workload.name, Error(error.kind(), fmt::format("{}: {}", workload.name, error.what())));
    }
    return true;
  }

  void time_one(const Workload& workload) {
    const PreparedRequest request = loader_.load(workload.request, folder_);
    const Timer::Launch launch = timer_.measure(request);
    Json kernels = Json::array();
    for (const KernelTrace::Kernel& kernel : launch.kernels)
      kernels.push_back({{"name", kernel.name}, {"microseconds", kernel.duration_us}});
    const bool checked = !given_.no_check && check_outputs(workload, request);
    results_.push_back({{"name", workload.name},
                        {"request", workload.request},
                        {"bytes", bytes_moved(workload, request)},
                        {"microseconds", launch.microseconds},
                        {"kernels", kernels},
                        {"checked", checked}});
  }

  /// False if there is nothing to check them against.
  bool check_outputs(const Workload& workload, const PreparedRequest& request) const {
    const DeviceInfo& device = runtime_.device();
    if (workload.expected == nullptr) {
      return !device.id.starts_with("host") &&
             check_against_host(workload, request, given_.options, device.wave_size, folder_);
    }
    check_against_loop(workload, request);
    return true;
  }

  /// In GB/s.
  static double speed_of(const Json& result) {
    const double time = result["microseconds"];
    return time > 0 ? result["bytes"].get<double>() / time / 1e3 : 0;
  }

  void print_as_json() const {
    Json failures = Json::array();
    for (const auto& [name, error] : failures_)
      failures.push_back({{"name", name}, {"message", error.what()}});
    print_json({{"device", runtime_.device().name},
                {"clock", timer_.clock()},
                {"results", results_},
                {"skipped", skipped_},
                {"failures", failures}});
  }

  void print_as_table() const {
    print(fmt::format("{}; median times from {}\n", runtime_.device().name, timer_.clock()));
    std::vector<std::vector<std::string>> rows = {
        {"WORKLOAD", "TRAFFIC", "MICROSECONDS", "GB/S", "OUTPUT"}};
    for (const Json& result : results_) {
      rows.push_back({result["name"], format_bytes(result["bytes"]),
                      fmt::format("{:.1f}", result["microseconds"].get<double>()),
                      fmt::format("{:.0f}", speed_of(result)),
                      result["checked"] ? "checked" : "not checked"});
    }
    print_table(rows);
    if (!skipped_.empty())
      print(fmt::format("\nSkipped for lack of memory: {}", fmt::join(skipped_, ", ")));
  }

  const Invocation& given_;
  Runtime runtime_;
  std::filesystem::path folder_;
  Loader loader_;
  Timer timer_;
  Json results_ = Json::array();
  std::vector<std::string> skipped_;
  std::vector<std::pair<std::string, Error>> failures_;
  /// In GB/s; 0 if the copy was not timed.
  double copy_speed_ = 0;
};

void list_workloads(const std::vector<std::string>& only) {
  std::vector<Workload> workloads = choose_workloads(only, 1);
  workloads.insert(workloads.begin(), copy_workload(1));
  for (const Workload& workload : workloads) {
    Json request = {{"id", workload.name}};
    request.update(Json::parse(workload.request));
    print(request.dump());
  }
}

int bench_requests(const Invocation& given) {
  Input input(given.file, Input::Purpose::run);
  const Runtime runtime(given.options);
  const std::vector<Workload> workloads = read_workloads(given.file, input);
  Bench bench(given, runtime, input.folder());
  bench.time_requests(workloads);
  return bench.print_results();
}

int bench_reference(const Invocation& given) {
  const std::optional<ReportFile> file(given.report);
  const Runtime runtime(given.options);
  const std::int64_t shrink = runtime.device().id.starts_with("host") ? host_shrink : 1;
  const std::vector<Workload> workloads = choose_workloads(given.only, shrink);
  Json record = file ? describe_run("bench", runtime, given.options) : Json();
  Bench bench(given, runtime, {});
  bench.time_reference(workloads, shrink);
  const int status = bench.print_results();
  if (file) file->add(bench.with_results(std::move(record)));
  return status;
}

}  // namespace

int bench(const Invocation& given) {
  if (!given.list) return given.file.empty() ? bench_reference(given) : bench_requests(given);
  list_workloads(given.only);
  return 0;
}

}  // namespace kiln::tool
