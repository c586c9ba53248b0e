// What Kiln can say about itself. The reports are JSON.
#pragma once

#include <kiln/export.h>
#include <kiln/options.h>

#include <filesystem>
#include <string>
#include <string_view>

namespace kiln {

/// As in `0.1.0`.
KILN_API std::string_view version();

/// An array of the operators with their inputs, attributes, dtypes, error bounds and sample calls;
/// only `name`, if it is given.
KILN_API std::string describe_operators(std::string_view name = {});

/// The devices, the compilers and the cache. For anything missing, where Kiln looked for it.
KILN_API std::string describe_system(const Options& options = {});

struct ExplainOptions {
  /// Empty means that of Options::device.
  std::string target{};
  /// Where the manifest's relative paths start from.
  std::filesystem::path folder{};
  /// A pass, as in `partition`. Each request's report then has `ir`: the graph after that pass.
  std::string after{};
  /// Compiles each kernel, and adds what kiln::assembly() gives for it as `assembly`.
  bool assembly = false;
};

/// An array with, for each request of a manifest, its kernels: the operators fused into each, its
/// source and launch, and whether it is stored. It stores nothing, and compiles only for
/// `assembly`.
KILN_API std::string explain(std::string_view manifest, const ExplainOptions& how = {},
                             const Options& options = {});

}  // namespace kiln
