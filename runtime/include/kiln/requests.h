// JSON requests, in the form that docs/requests.md gives.
#pragma once

#include <kiln/error.h>
#include <kiln/export.h>
#include <kiln/runtime.h>

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kiln {

/// The most text that one request may have.
constexpr std::size_t max_request_bytes = std::size_t{64} << 20;

struct Reply {
  /// One line: the outputs, or the error. Empty for text that holds only blanks and comments.
  std::string json;
  std::optional<Error> error;
};

/// Runs a request and waits for it. A failure is in the reply, and leaves no output file changed.
/// The request's relative paths start from `folder`.
KILN_API Reply run_request(const Runtime& runtime, std::string_view request,
                           const std::filesystem::path& folder = {});

/// A request that is ready to launch, as often as the caller likes.
struct PreparedRequest {
  Plan plan;
  std::vector<Operand> inputs;
  std::vector<Tensor> outputs;
};

/// An input for which the request gives no values is left for the caller to write. Its constants
/// are the plan's own, and not among the inputs.
KILN_API PreparedRequest prepare_request(const Runtime& runtime, std::string_view request,
                                         const std::filesystem::path& folder = {});

/// Stores a request's `tuning` in the disk cache, for the runtime's target. Later runtimes, warm()
/// and bundles use it for every kernel that has the problem of one of the request's.
KILN_API void store_tuning(const Runtime& runtime, std::string_view request,
                           const std::filesystem::path& folder = {});

namespace detail {
/// A request with NaN and Infinity in quotes, as a strict JSON parser needs them.
KILN_API std::string quote_non_finite(std::string_view request);
}  // namespace detail

}  // namespace kiln
