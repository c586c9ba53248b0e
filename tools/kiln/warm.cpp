#include <kiln/warm.h>
#include <spdlog/fmt/fmt.h>

#include "commands.h"
#include "input.h"
#include "output.h"

namespace kiln::tool {

int warm(const Invocation& given) {
  Input input(given.file);
  const WarmReport report =
      kiln::warm(input.read_all(max_manifest_bytes),
                 {.targets = given.targets, .folder = input.folder()}, given.options);
  int first_failure = 0;
  for (const Error& error : report.failures) {
    const int status = complain(error);
    if (first_failure == 0) first_failure = status;
  }
  print(fmt::format(R"({{"compiled": {}, "cached": {}, "failed": {}}})", report.compiled,
                    report.cached, report.failures.size()));
  return first_failure;
}

}  // namespace kiln::tool
