#pragma once

#include <chrono>
#include <string>
#include <string_view>

namespace kiln::cache {

/// redis://[[user]:password@]host[:port][/database][?setting=value&...]
struct RemoteAddress {
  std::string host;
  int port = 6379;
  std::string user;
  std::string password;
  int database = 0;

  /// For one lookup or one write, with any connecting that it needs.
  std::chrono::milliseconds timeout{500};
  /// Since an entry's last use. Zero means never.
  std::chrono::seconds expiry = std::chrono::days(30);
  bool read_only = false;
  /// Whether kernels for the CPU may go to it and come from it.
  bool host_kernels = false;

  /// Throws std::invalid_argument, with a message that never holds the password.
  static RemoteAddress parse(std::string_view url);
};

}  // namespace kiln::cache
