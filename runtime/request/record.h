// A call as one line of a manifest: all that chose its kernels, and none of its data.
#pragma once

#include <kiln/module.h>
#include <kiln/options.h>

#include <filesystem>
#include <optional>
#include <string>
#include <variant>

#include "runtime/ops/computation.h"
#include "runtime/request/json.h"

namespace kiln::request {

struct Record {
  std::variant<Computation, Source> what;
  std::optional<Specialize> mode;
};

/// Takes any request too: a record is one, with a few more keys.
Record read_record(const Field& root, const std::filesystem::path& folder, int wave_size);

/// `signature` is the computation's, with any lengths at their longest.
std::string record_of(const Computation& computation, const ir::Signature& signature,
                      Specialize mode);
std::string record_of(const Source& source);

}  // namespace kiln::request
