#include "cache/remote/address.h"

#include <spdlog/fmt/fmt.h>

#include <charconv>
#include <stdexcept>

namespace kiln::cache {
namespace {

/// Removes the text up to `separator`, and that too, and returns the former.
std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view head = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(head.size() + 1, text.size()));
  return head;
}

int parse_number(std::string_view what, std::string_view text, int least, int most, int base = 10) {
  int value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (error == std::errc() && end == text.data() + text.size() && value >= least && value <= most)
    return value;
  throw std::invalid_argument(fmt::format("{} must be a number from {} to {}", what, least, most));
}

std::string unescape(std::string_view text) {
  std::string plain;
  for (std::size_t i = 0; i < text.size(); i += text[i] == '%' ? 3 : 1) {
    plain += text[i] == '%' ? static_cast<char>(parse_number("what follows %, in hexadecimal,",
                                                             text.substr(i + 1, 2), 0, 255, 16))
                            : text[i];
  }
  return plain;
}

void apply_setting(RemoteAddress& address, std::string_view setting) {
  const std::string_view name = take_until(setting, '=');
  const auto flag = [&] {
    return setting.empty() || setting == "true" ||
           (setting != "false" && parse_number(name, setting, 0, 1) == 1);
  };
  if (name == "timeout_ms") {
    address.timeout = std::chrono::milliseconds(parse_number(name, setting, 1, 600'000));
  } else if (name == "expiry_s") {
    address.expiry = std::chrono::seconds(parse_number(name, setting, 0, 1'000'000'000));
  } else if (name == "read_only") {
    address.read_only = flag();
  } else if (name == "host_kernels") {
    address.host_kernels = flag();
  } else {
    throw std::invalid_argument(
        "the settings are timeout_ms, expiry_s, read_only and host_kernels");
  }
}

}  // namespace

RemoteAddress RemoteAddress::parse(std::string_view url) {
  if (!url.starts_with("redis://") && !url.starts_with("valkey://")) {
    throw std::invalid_argument(
        "it must start with redis:// or valkey://; for TLS, use a local tunnel");
  }
  url.remove_prefix(url.find("//") + 2);
  RemoteAddress address;
  if (const std::size_t at = url.rfind('@'); at != std::string_view::npos) {
    std::string_view credentials = url.substr(0, at);
    if (credentials.find(':') != std::string_view::npos)
      address.user = unescape(take_until(credentials, ':'));
    address.password = unescape(credentials);
    url.remove_prefix(at + 1);
  }
  std::string_view path = take_until(url, '?');
  std::string_view server = take_until(path, '/');
  if (server.starts_with('[')) {  // IPv6.
    address.host = take_until(server, ']').substr(1);
    take_until(server, ':');
  } else {
    address.host = take_until(server, ':');
  }
  if (address.host.empty()) throw std::invalid_argument("it names no host");
  if (!server.empty()) address.port = parse_number("the port", server, 1, 65535);
  if (!path.empty()) address.database = parse_number("the database", path, 0, 1'000'000);
  while (!url.empty()) apply_setting(address, take_until(url, '&'));
  return address;
}

}  // namespace kiln::cache
