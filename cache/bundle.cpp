#include "cache/bundle.h"

#include <spdlog/fmt/fmt.h>
#include <zstd.h>

#include <memory>

#include "cache/bytes.h"

namespace kiln::cache {
namespace {

constexpr Envelope bundle_envelope{"KILNBNDL", 1};
/// Kernels resemble each other across megabytes, and this level's window spans four.
constexpr int compression_level = 12;

std::size_t checked(std::size_t result) {
  if (ZSTD_isError(result) != 0)
    throw FormatError(fmt::format("zstd failed on it: {}", ZSTD_getErrorName(result)));
  return result;
}

void check_size(std::uint64_t size) {
  if (size > Bundle::most_bytes)
    throw FormatError(
        fmt::format("its contents are past the limit of {} bytes", Bundle::most_bytes));
}

}  // namespace

bool Bundle::has_magic(std::string_view bytes) { return bytes.starts_with(bundle_envelope.magic); }

Bundle Bundle::decode(std::string_view bytes) {
  const std::string_view frame = bundle_envelope.open(bytes);
  const std::uint64_t size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  check_size(size);  // So are the values that stand for an unknown size and for an error.
  const auto contents = std::make_unique_for_overwrite<char[]>(size);
  Reader reader(
      {contents.get(), checked(ZSTD_decompress(contents.get(), size, frame.data(), frame.size()))});
  Bundle bundle{Key(reader.text()), {}};
  while (!reader.done()) {
    const Key key(reader.text());
    bundle.entries.emplace(key.bytes(), reader.text());
  }
  return bundle;
}

std::string Bundle::encode() const {
  Writer writer;
  writer.text(notes.bytes());
  for (const auto& [key, value] : entries) writer.text(key).text(value);
  const std::string contents = writer.take();
  check_size(contents.size());
  std::string frame(ZSTD_compressBound(contents.size()), '\0');
  frame.resize(checked(ZSTD_compress(frame.data(), frame.size(), contents.data(), contents.size(),
                                     compression_level)));
  return bundle_envelope.seal(frame);
}

}  // namespace kiln::cache
