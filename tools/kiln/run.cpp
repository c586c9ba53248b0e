#include <kiln/requests.h>

#include "commands.h"
#include "input.h"
#include "output.h"

namespace kiln::tool {
namespace {

int deliver(const Reply& reply) {
  print(reply.json);
  return reply.error ? complain(*reply.error) : 0;
}

}  // namespace

int run(const Invocation& given) {
  Input input(given.file);
  const Runtime runtime(given.options);
  if (!given.lines && !input.is_json_lines()) {
    const Reply reply = run_request(runtime, input.read_all(max_request_bytes), input.folder());
    if (reply.json.empty()) throw Error(ErrorKind::invalid_argument, "the request is empty");
    return deliver(reply);
  }
  int first_failure = 0;
  while (const std::optional<std::string> line = input.read_line(max_request_bytes)) {
    const Reply reply = run_request(runtime, *line, input.folder());
    const int status = reply.json.empty() ? 0 : deliver(reply);
    if (first_failure == 0) first_failure = status;
  }
  return first_failure;
}

}  // namespace kiln::tool
