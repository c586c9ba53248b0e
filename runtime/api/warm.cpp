#include <kiln/warm.h>

#include <set>

#include "runtime/backends/driver.h"
#include "runtime/core/options.h"
#include "runtime/jit/binary_store.h"
#include "runtime/jit/stored_form.h"
#include "runtime/request/manifest.h"
#include "runtime/request/request.h"

namespace kiln {

WarmReport warm(std::string_view manifest, const WarmOptions& how, const Options& options) {
  const Options resolved = resolve(options);
  const Log log(resolved);
  std::vector<Target> targets;
  for (const std::string& name : how.targets) targets.push_back(Target::parse(name));
  if (targets.empty()) targets.push_back(open_driver(*resolved.device, log)->target());

  using enum graph::Variant;
  std::vector variants = {exact, dynamic, any_alignment};
  if (resolved.specialize == Specialize::exact) variants = {exact};
  if (resolved.specialize == Specialize::dynamic) variants = {dynamic, any_alignment};

  BinaryStore store(resolved, log);
  WarmReport report;
  std::set<std::string> seen;
  report.failures = request::for_each_request(manifest, [&](const request::Field& root) {
    const graph::Program program = lower(request::read_request(root, how.folder).computation);
    for (const Target& target : targets) {
      for (const graph::Variant variant : variants) {
        for (const Kernel& kernel : graph::schedule(program, target, variant).kernels) {
          if (!seen.insert(portable_key(kernel.source, target).bytes()).second) continue;
          ++(store.obtain(kernel.source, target).compiled ? report.compiled : report.cached);
        }
      }
    }
  });
  return report;
}

}  // namespace kiln
