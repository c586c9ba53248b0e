#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cache/file.h"
#include "runtime/request/request.h"

namespace kiln::request {

/// Takes a request's outputs in turn. No file changes until all of them are written.
class OutputWriter {
 public:
  /// Refuses outputs that cannot be delivered, before any work is spent on them.
  explicit OutputWriter(const Request& request);

  /// The next output's elements, in row-major order.
  void add(DType dtype, const Dims& shape, std::string_view elements);

  /// Puts the files in place, and returns the reply's `outputs`.
  std::string publish();

 private:
  struct Destination {
    std::filesystem::path path;
    std::optional<cache::StagedFile> file;
  };

  void add_text(std::int64_t elements);

  const std::vector<Output>& outputs_;
  std::int64_t as_text_ = 0;
  std::vector<Destination> destinations_;
  std::vector<std::string> described_;
};

}  // namespace kiln::request
