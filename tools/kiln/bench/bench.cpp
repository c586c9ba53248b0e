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

namespace kiln::tool {
namespace {

/// The CPU takes the reference workloads at this fraction of their size.
constexpr std::int64_t host_shrink = 256;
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

void require_value(const Workload& workload, const Values& output, std::int64_t index,
                   double expected, double slack) {
  if (output.holds(index, expected, slack)) return;
  throw Error(ErrorKind::device, fmt::format("{}: element {} of the output is {}, not {}",
                                             workload.name, index, output[index], expected));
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
    require_value(workload, output, index, workload.expected(inputs, index), workload.slack);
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
  std::vector<Workload> chosen = {copy_workload(shrink)};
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

void print_results(const Json& report) {
  print(fmt::format("{}; median times from {}\n", report["device"].get<std::string>(),
                    report["clock"].get<std::string>()));
  std::vector<std::vector<std::string>> rows = {
      {"WORKLOAD", "TRAFFIC", "MICROSECONDS", "GB/S", "OUTPUT"}};
  for (const Json& result : report["results"]) {
    const double time = result["microseconds"];
    rows.push_back(
        {result["name"], format_bytes(result["bytes"]), fmt::format("{:.1f}", time),
         fmt::format("{:.0f}", time > 0 ? result["bytes"].get<double>() / time / 1e3 : 0),
         result["checked"] ? "checked" : "not checked"});
  }
  print_table(rows);
}

}  // namespace

int bench(const Invocation& given) {
  if (given.list) {
    for (const Workload& workload : choose_workloads(given.only, 1)) {
      Json request = {{"id", workload.name}};
      request.update(Json::parse(workload.request));
      print(request.dump());
    }
    return 0;
  }
  std::optional<Input> input;
  if (!given.file.empty()) input.emplace(given.file);
  const std::filesystem::path folder = input ? input->folder() : "";
  const Runtime runtime(given.options);
  const bool on_host = runtime.device().id.starts_with("host");
  const std::vector<Workload> workloads =
      input ? read_workloads(given.file, *input)
            : choose_workloads(given.only, on_host ? host_shrink : 1);

  const Loader loader(runtime, given.options);
  Timer timer(runtime);
  Json report = {
      {"device", runtime.device().name}, {"clock", timer.clock()}, {"results", Json::array()}};
  for (const Workload& workload : workloads) {
    const PreparedRequest request = loader.load(workload.request, folder);
    const Timer::Launch launch = timer.measure(request);
    Json kernels = Json::array();
    for (const KernelTrace::Kernel& kernel : launch.kernels)
      kernels.push_back({{"name", kernel.name}, {"microseconds", kernel.duration_us}});
    bool checked = !given.no_check && (workload.expected != nullptr || !on_host);
    if (checked && workload.expected != nullptr) {
      check_against_loop(workload, request);
    } else if (checked) {
      checked =
          check_against_host(workload, request, given.options, runtime.device().wave_size, folder);
    }
    report["results"].push_back({{"name", workload.name},
                                 {"request", workload.request},
                                 {"bytes", bytes_moved(workload, request)},
                                 {"microseconds", launch.microseconds},
                                 {"kernels", kernels},
                                 {"checked", checked}});
  }
  given.json ? print_json(report) : print_results(report);
  return 0;
}

}  // namespace kiln::tool
