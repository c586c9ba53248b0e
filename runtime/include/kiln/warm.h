// Compiling ahead of time. It needs no GPU.
#pragma once

#include <kiln/error.h>
#include <kiln/options.h>

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace kiln {

/// The most text that a manifest of JSON Lines may have. One JSON document is held to a request's
/// limit.
constexpr std::size_t max_manifest_bytes = std::size_t{256} << 20;

struct WarmOptions {
  /// As in `sm_90`, `gfx942` or `host`. Empty means that of Options::device.
  std::vector<std::string> targets{};
  /// Where the manifest's relative paths start from.
  std::filesystem::path folder{};
};

struct WarmReport {
  std::size_t compiled = 0;
  std::size_t cached = 0;
  /// One for each request that is bad, and for each kernel that did not compile.
  std::vector<Error> failures;
};

/// Stores the kernels that a manifest needs: a request, an array of them, or JSON Lines.
WarmReport warm(std::string_view manifest, const WarmOptions& how = {},
                const Options& options = {});

}  // namespace kiln
