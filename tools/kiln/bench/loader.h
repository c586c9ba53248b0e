#pragma once

#include <kiln/requests.h>

#include <filesystem>
#include <string>

namespace kiln::tool {

/// Prepares requests to be timed. Their random tensors, and those with no values, are drawn on the
/// device, since on the CPU that takes far longer than the timing does.
class Loader {
 public:
  Loader(const Runtime& runtime, Options options);

  PreparedRequest load(const std::string& request, const std::filesystem::path& folder) const;

 private:
  Runtime runtime_;
  /// So that the user's mode, record and --no-compile apply only to the requests.
  Options options_;
  Runtime drawer_;
};

/// The same request on another runtime, with copies of the inputs that `original` has now.
PreparedRequest duplicate(const PreparedRequest& original, const Runtime& runtime,
                          const std::string& request, const std::filesystem::path& folder);

}  // namespace kiln::tool
