// A request, read and checked.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "runtime/ops/computation.h"
#include "runtime/request/json.h"
#include "runtime/request/operand.h"

namespace kiln::request {

struct Output {
  std::string name;
  /// As the request spells it, and as it is opened. Empty if the values go into the reply.
  std::string file{};
  std::filesystem::path path{};
  /// The input whose memory it takes.
  std::optional<std::size_t> in_place{};
  /// Whether its length is known only once it has been computed.
  bool is_counted = false;
};

struct Request {
  /// Its outputs are filled in: one for each of ours, and then one for each of `updated`.
  Computation computation;
  /// The constants come last.
  std::vector<Input> inputs;
  std::vector<Output> outputs;
  /// The inputs that are state.
  std::vector<std::size_t> updated;
  std::shared_ptr<SafetensorsFiles> files = std::make_shared<SafetensorsFiles>();
};

/// A request's definitions join the registry. A record's are only its own: they may be long out of
/// date.
enum class Form { request, record };

Request read_request(const Field& root, const std::filesystem::path& folder, int wave_size,
                     Form form = Form::request);

std::map<std::string, std::string> read_tuning(const Field& object);

}  // namespace kiln::request
