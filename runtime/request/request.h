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
  /// Its outputs are filled in, one for each of ours.
  Computation computation;
  std::vector<Input> inputs;
  std::vector<Output> outputs;
};

/// A request's definitions join the registry. A record's are only its own: they may be long out of
/// date.
enum class Form { request, record };

Request read_request(const Field& root, const std::filesystem::path& folder, int wave_size,
                     Form form = Form::request);

}  // namespace kiln::request
