// The two sides talk over a socket that is the worker's standard input, since a compiler may print.
//
//     message := size:number, job or answer
//     job     := key:text, variables:text, (header name:text, header text:text)*
//     answer  := 0, binary:text | 1 + the error's kind, message:text

#include "runtime/jit/compile_worker.h"

#include <kiln/warm.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <map>

#include "cache/bytes.h"
#include "runtime/core/error.h"
#include "runtime/jit/stored_form.h"

namespace kiln {
namespace {

constexpr std::uint64_t longest_message = std::uint64_t{1} << 31;

void send_message(int socket, std::string_view message) {
  const std::string framed = cache::Writer().text(message).take();
  for (std::string_view rest = framed; !rest.empty();) {
    const ssize_t sent = TEMP_FAILURE_RETRY(::send(socket, rest.data(), rest.size(), MSG_NOSIGNAL));
    if (sent < 0) return;  // The other side is gone, as the next read will show.
    rest.remove_prefix(static_cast<std::size_t>(sent));
  }
}

bool receive(int socket, char* to, std::size_t size) {
  while (size > 0) {
    const ssize_t got = TEMP_FAILURE_RETRY(::recv(socket, to, size, 0));
    if (got <= 0) return false;
    to += got;
    size -= static_cast<std::size_t>(got);
  }
  return true;
}

std::optional<std::string> receive_message(int socket) {
  std::uint64_t size = 0;
  if (!receive(socket, reinterpret_cast<char*>(&size), sizeof size) || size > longest_message)
    return std::nullopt;
  std::string message(size, '\0');
  return receive(socket, message.data(), size) ? std::optional(std::move(message)) : std::nullopt;
}

/// By the variables that name them.
using Compilers = std::map<std::string, std::unique_ptr<Compiler>>;

/// The caller's own: its search may have met a library that only it has loaded.
Compiler& compiler_named_by(const cache::Key& variables, Backend backend, Compilers& compilers) {
  std::unique_ptr<Compiler>& compiler = compilers[variables.bytes()];
  if (compiler) return *compiler;
  for (const auto& [name, value] : variables.fields())
    ::setenv(std::string(name).c_str(), std::string(value).c_str(), 1);
  return *(compiler = find_compiler(backend));
}

Binary do_job(std::string_view job, Compilers& compilers) {
  cache::Reader reader(job);
  const cache::Key key(reader.text());
  const cache::Key variables(reader.text());
  const auto all = [&](std::string_view label) {
    const std::vector<std::string_view> values = key.values(label);
    return std::vector<std::string>(values.begin(), values.end());
  };
  Source source{.source = std::string(key.value("source")),
                .kernels = all("kernel"),
                .options = all("option")};
  while (!reader.done()) {
    const std::string_view name = reader.text();
    source.headers.emplace(name, reader.text());
  }
  const Target target = Target::of_device(key.value("target"));
  Compiler& compiler = compiler_named_by(variables, target.backend, compilers);
  if (full_key(source, target, compiler) != key) {
    fail(ErrorKind::unavailable,
         "the worker is another version of Kiln, or has found another compiler");
  }
  return compiler.compile(source, target);
}

}  // namespace

void detail::serve_compiles() {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);  // Or a stuck compile would outlive the warm-up.
  Compilers compilers;
  while (const std::optional<std::string> job = receive_message(STDIN_FILENO)) {
    cache::Writer answer;
    try {
      const std::string binary = encode_binary(do_job(*job, compilers));
      answer.number(0).text(binary);
    } catch (const Error& error) {
      answer.number(1 + static_cast<std::uint64_t>(error.kind())).text(error.what());
    }
    send_message(STDIN_FILENO, answer.take());
  }
}

void CompileWorker::start() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    fail(ErrorKind::unavailable, "cannot start a compile worker: {}", std::strerror(errno));
  }
  try {
    process_.emplace(std::vector<std::string>{command_, "compile-worker"},
                     Process::Streams{.input = ends[1], .output = STDERR_FILENO});
  } catch (...) {
    for (const int end : ends) ::close(end);
    throw;
  }
  socket_ = ends[0];
  ::close(ends[1]);
}

std::optional<std::string> CompileWorker::stop() {
  if (!process_) return std::nullopt;
  ::shutdown(socket_, SHUT_RDWR);  // Closing would not do, if a forked child has a copy.
  ::close(socket_);
  std::optional<std::string> failure = process_->wait();
  process_.reset();
  return failure;
}

Binary CompileWorker::compile(const Compiler& compiler, const Source& source,
                              const Target& target) {
  if (!process_) start();
  cache::Key variables;
  for (const auto& [name, value] : compiler.variables()) variables.add(name, value);
  cache::Writer job;
  job.text(full_key(source, target, compiler).bytes()).text(variables.bytes());
  for (const auto& [name, text] : source.headers) job.text(name).text(text);
  send_message(socket_, job.take());

  const std::optional<std::string> answer = receive_message(socket_);
  if (!answer) {
    fail(ErrorKind::compile, "the worker that was compiling {} for {} {}", source.kernels.front(),
         target.name, stop().value_or("ended early"));
  }
  cache::Reader reader(*answer);
  if (const std::uint64_t status = reader.number())
    fail(static_cast<ErrorKind>(status - 1), "{}", reader.text());
  return decode_binary(reader.text());
}

}  // namespace kiln
