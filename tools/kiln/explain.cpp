#include <kiln/reports.h>
#include <kiln/warm.h>
#include <spdlog/fmt/fmt.h>

#include <nlohmann/json.hpp>

#include "commands.h"
#include "input.h"
#include "output.h"

namespace kiln::tool {
namespace {

using Rows = std::vector<std::vector<std::string>>;

template <class T>
std::string joined(const Json& list, std::string_view separator) {
  return fmt::format("{}", fmt::join(list.get<std::vector<T>>(), separator));
}

void add_nearest(const Json& nearest, Rows& rows) {
  rows.push_back(
      {"nearest", nearest.is_null() ? "nothing is stored" : nearest["name"].get<std::string>()});
  for (const Json& part : nearest.is_null() ? Json::array() : nearest["differs"]) {
    rows.push_back({"differs in", part["part"]});
    rows.push_back({"  wanted", part["wanted"]});
    rows.push_back({"  stored", part["stored"]});
  }
}

void print_kernel(const Json& request, const Json& kernel) {
  Rows rows = {{"kernel", kernel["name"]}, {"target", request["target"]}};
  if (kernel.contains("grid")) {
    rows.push_back({"variant", request["variant"]});
    for (const auto& [name, value] :
         kernel.value("lengths", Json::object()).get<std::map<std::string, std::int64_t>>())
      rows.push_back({"first at", fmt::format("{} = {}", name, value)});
    rows.push_back({"operators", joined<std::string>(kernel["ops"], ", ")});
    rows.push_back({"launch", fmt::format("grid {}, block {}, {} bytes of dynamic shared memory",
                                          joined<unsigned>(kernel["grid"], " x "),
                                          joined<unsigned>(kernel["block"], " x "),
                                          kernel["shared_bytes"].get<unsigned>())});
  }
  rows.push_back(
      {"cached", kernel["cached"] ? "yes: " + kernel["found_in"].get<std::string>() : "no"});
  if (!kernel["cached"]) add_nearest(kernel["nearest"], rows);
  print_table(rows);
  print("\n" + kernel[kernel.contains("assembly") ? "assembly" : "source"].get<std::string>());
}

}  // namespace

int explain(const Invocation& given) {
  Input input(given.file);
  // Sorted, since parsing in order takes time that is quadratic in a request's named inputs.
  const Json report = nlohmann::json::parse(kiln::explain(input.read_all(max_manifest_bytes),
                                                          {.target = given.name,
                                                           .folder = input.folder(),
                                                           .after = given.after,
                                                           .assembly = given.assembly},
                                                          given.options));
  if (given.json) print_json(report);
  for (const Json& request : given.json ? Json::array() : report) {
    if (request.contains("ir")) {
      print(request["ir"].get<std::string>());
      continue;
    }
    if (const Json prelude = request.value("prelude", Json::array()); !prelude.empty()) {
      print("These kernels fold the constants, once:\n");
      for (const Json& kernel : prelude) print_kernel(request, kernel);
      print("These run at each launch:\n");
    }
    if (request["kernels"].empty()) print("The request needs no kernel.");
    for (const Json& kernel : request["kernels"]) print_kernel(request, kernel);
    if (const auto bytes = request.value("workspace_bytes", std::size_t{0}); bytes > 0)
      print(fmt::format("The workspace takes {} bytes.", bytes));
    if (request.contains("constant_bytes"))
      print(fmt::format("The constants take {} bytes.", request["constant_bytes"].dump()));
    Rows tunables = {{"PARAMETER", "AT", "OPTIONS"}};
    for (const Json& each : request.value("dials", Json::array()))
      tunables.push_back(
          {each["name"], each["chosen"], joined<std::string>(each["options"], ", ")});
    if (tunables.size() > 1) print_table(tunables);
  }
  return 0;
}

}  // namespace kiln::tool
