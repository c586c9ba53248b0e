#include "cache/bytes.h"

#include <spdlog/fmt/fmt.h>
#include <xxhash.h>

#include <cstring>

namespace kiln::cache {

std::string digest_of(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

Writer& Writer::number(std::uint64_t value) {
  bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
  return *this;
}

Writer& Writer::text(std::string_view bytes) {
  number(bytes.size()).bytes_.append(bytes);
  return *this;
}

std::uint64_t Reader::number() {
  std::uint64_t value = 0;
  std::memcpy(&value, take(sizeof value).data(), sizeof value);
  return value;
}

std::string_view Reader::take(std::uint64_t count) {
  if (count > rest_.size()) throw FormatError("it is cut short");
  const std::string_view taken = rest_.substr(0, count);
  rest_.remove_prefix(count);
  return taken;
}

std::string Envelope::seal(std::string_view body) const {
  const std::string covered = std::string(magic) + Writer().number(version).text(body).take();
  return covered + Writer().number(XXH3_64bits(covered.data(), covered.size())).take();
}

std::string_view Envelope::open(std::string_view bytes) const {
  if (!bytes.starts_with(magic)) throw FormatError(fmt::format("it does not begin with {}", magic));
  Reader reader(bytes.substr(magic.size()));
  const std::uint64_t found = reader.number();
  const std::string_view body = reader.text();
  const std::uint64_t checksum = reader.number();
  if (!reader.done() || checksum != XXH3_64bits(bytes.data(), bytes.size() - sizeof checksum)) {
    throw FormatError("its checksum is wrong");
  }
  if (found != version) {
    throw FormatError(
        fmt::format("it has format version {}, and this Kiln reads {}", found, version));
  }
  return body;
}

}  // namespace kiln::cache
