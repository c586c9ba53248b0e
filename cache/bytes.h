// The pieces that Kiln's binary formats are made of. Integers are little-endian.
#pragma once

#include <bit>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace kiln::cache {

static_assert(std::endian::native == std::endian::little);

/// Stored bytes are not what their format says.
class FormatError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The 128-bit XXH3 of some bytes, as 32 hexadecimal digits.
std::string digest_of(std::string_view bytes);

class Writer {
 public:
  Writer& number(std::uint64_t value);
  /// Its length as a number, then its bytes.
  Writer& text(std::string_view bytes);
  std::string take() { return std::move(bytes_); }

 private:
  std::string bytes_;
};

/// Reads what Writer wrote, and throws FormatError rather than pass the end.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  std::uint64_t number();
  std::string_view text() { return take(number()); }
  std::string_view take(std::uint64_t count);
  bool done() const { return rest_.empty(); }

 private:
  std::string_view rest_;
};

/// What every stored file has around its body:
///
///     envelope := magic:8 bytes, version:number, body:text, checksum:number
///
/// The checksum is the 64-bit XXH3 of all that comes before it.
struct Envelope {
  std::string_view magic;
  std::uint64_t version;

  std::string seal(std::string_view body) const;
  /// The body. Throws FormatError for another kind of file, a later version, or any damage.
  std::string_view open(std::string_view bytes) const;
};

}  // namespace kiln::cache
