#include <kiln/warm.h>
#include <spdlog/fmt/fmt.h>
#include <unistd.h>

#include <iostream>
#include <set>

#include "commands.h"
#include "input.h"
#include "output.h"

namespace kiln::tool {
namespace {

void draw_progress(std::size_t done, std::size_t total) {
  constexpr std::size_t width = 40;
  std::cerr << fmt::format("\r[{:{}}] {}/{} kernels{}", std::string(width * done / total, '#'),
                           width, done, total, done == total ? "\n" : "");
}

}  // namespace

int warm(const Invocation& given) {
  Input input(given.file);
  // This path stays valid even if the program's file is replaced meanwhile.
  WarmOptions how{.targets = given.targets,
                  .folder = input.folder(),
                  .bundle = given.options.bundle.value_or(""),
                  .jobs = given.jobs,
                  .command = "/proc/self/exe"};
  if (::isatty(STDERR_FILENO) != 0) how.progress = draw_progress;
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
