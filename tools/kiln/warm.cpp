#include <kiln/warm.h>
#include <spdlog/fmt/fmt.h>

#include <set>

#include "commands.h"
#include "input.h"
#include "output.h"

namespace kiln::tool {

int warm(const Invocation& given) {
  Input input(given.file);

  const WarmOptions how{.targets = given.targets,
                        .folder = input.folder(),
                        .bundle = given.options.bundle.value_or("")};
  const WarmReport report = kiln::warm(input.read_all(max_manifest_bytes), how, given.options);
  int first_failure = 0;
  std::set<std::string> said;
  for (const Error& error : report.failures) {
    const int status = said.insert(error.what()).second ? complain(error) : 0;
    if (first_failure == 0) first_failure = status;
  }
  print(fmt::format(R"({{"compiled": {}, "cached": {}, "failed": {}}})", report.compiled,
                    report.cached, report.failures.size()));
  return first_failure;
}

int compile_worker(const Invocation& /*given*/) {
  detail::serve_compiles();
  return 0;
}

}  // namespace kiln::tool
