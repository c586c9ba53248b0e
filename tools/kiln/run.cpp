#include <kiln/define.h>
#include <kiln/requests.h>

#include <set>

#include "commands.h"
#include "input.h"
#include "output.h"

namespace kiln::tool {
namespace {

int deliver(const Reply& reply) {
  print(reply.json);
  return reply.error ? complain(*reply.error) : 0;
}

/// So that a service sees an edit. A file that has gone bad leaves its operators as they were, and
/// `said` keeps that from being reported for every request.
void define_again(const std::vector<std::string>& files, std::set<std::string>& said) {
  std::set<std::string> troubles;
  for (const std::string& file : files) {
    try {
      define_file(file);
    } catch (const Error& error) {
      troubles.insert(error.what());
      if (!said.contains(error.what()))
        complain({error.kind(), std::string("keeping the earlier definition: ") + error.what()});
    }
  }
  said = std::move(troubles);
}

}  // namespace

int run(const Invocation& given) {
  Input input(given.file, Input::Purpose::run);
  const Runtime runtime(given.options);
  if (!given.lines && !input.is_json_lines()) {
    const Reply reply = run_request(runtime, input.read_all(max_request_bytes), input.folder());
    if (reply.json.empty()) throw Error(ErrorKind::invalid_argument, "the request is empty");
    return deliver(reply);
  }
  int first_failure = 0;
  std::set<std::string> said;
  while (const std::optional<std::string> line = input.read_line(max_request_bytes)) {
    define_again(given.definitions, said);
    const Reply reply = run_request(runtime, *line, input.folder());
    const int status = reply.json.empty() ? 0 : deliver(reply);
    if (first_failure == 0) first_failure = status;
  }
  return first_failure;
}

}  // namespace kiln::tool
