#include "cache/remote/redis_connection.h"

#include <fcntl.h>
#include <hiredis/hiredis.h>
#include <poll.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstring>

namespace kiln::cache {

RedisConnection::RedisConnection(const RemoteAddress& address, Deadline deadline)
    : context_(nullptr, redisFree) {
  // This form tries each of the host's addresses, as "localhost" needs.
  const auto wait =
      std::chrono::ceil<std::chrono::milliseconds>(deadline - Deadline::clock::now()).count();
  if (wait <= 0) throw Broken("it did not answer in time");
  context_.reset(redisConnectWithTimeout(address.host.c_str(), address.port,
                                         {wait / 1000, wait % 1000 * 1000}));
  if (!context_ || context_->err != 0) throw Broken(context_ ? context_->errstr : "out of memory");
  ::fcntl(context_->fd, F_SETFD, FD_CLOEXEC);
  if (!address.user.empty()) {
    call({"AUTH", address.user, address.password}, deadline);
  } else if (!address.password.empty()) {
    call({"AUTH", address.password}, deadline);
  }
  if (address.database != 0) call({"SELECT", std::to_string(address.database)}, deadline);
}

void RedisConnection::await(short events, Deadline deadline) const {
  for (pollfd socket{context_->fd, events, 0};;) {
    const auto left =
        std::chrono::ceil<std::chrono::milliseconds>(deadline - Deadline::clock::now()).count();
    if (left <= 0) throw Broken("it did not answer in time");
    if (::poll(&socket, 1, static_cast<int>(left)) > 0) return;
  }
}

void RedisConnection::send(const std::vector<std::string_view>& words, Deadline deadline) const {
  std::vector<const char*> texts;
  std::vector<std::size_t> sizes;
  for (const std::string_view word : words) {
    texts.push_back(word.data());
    sizes.push_back(word.size());
  }
  char* formatted = nullptr;
  const auto size = redisFormatCommandArgv(&formatted, static_cast<int>(words.size()), texts.data(),
                                           sizes.data());
  if (size < 0) throw Broken("out of memory");
  const std::unique_ptr<char, void (*)(char*)> owner(formatted, redisFreeCommand);
  for (std::string_view rest(formatted, static_cast<std::size_t>(size)); !rest.empty();) {
    await(POLLOUT, deadline);
    const ssize_t sent =
        ::send(context_->fd, rest.data(), rest.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent < 0 && errno != EAGAIN && errno != EINTR) throw Broken(std::strerror(errno));
    if (sent > 0) rest.remove_prefix(static_cast<std::size_t>(sent));
  }
}

std::optional<std::string> RedisConnection::call(const std::vector<std::string_view>& words,
                                                 Deadline deadline) {
  send(words, deadline);
  void* raw = nullptr;
  while (raw == nullptr) {
    await(POLLIN, deadline);
    if (redisBufferRead(context_.get()) != REDIS_OK ||
        redisGetReplyFromReader(context_.get(), &raw) != REDIS_OK)
      throw Broken(context_->errstr);
  }
  const std::unique_ptr<redisReply, void (*)(void*)> reply(static_cast<redisReply*>(raw),
                                                           freeReplyObject);
  // An error can quote the command that caused it, password and all. A host's name must fit.
  if (reply->type == REDIS_REPLY_ERROR)
    throw Refused(words[0] == "AUTH" ? "it refused the password"
                                     : std::string(reply->str).substr(0, 300));
  if (reply->type != REDIS_REPLY_STRING) return std::nullopt;
  return std::string(reply->str, reply->len);
}

}  // namespace kiln::cache
