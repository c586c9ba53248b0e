#include "cache/bundle.h"

#include <zstd.h>

#include "cache/bytes.h"
#include "runtime/jit/stored_form.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace kiln;
  std::string frame(ZSTD_compressBound(size), '\0');
  frame.resize(ZSTD_compress(frame.data(), frame.size(), data, size, 1));
  // The input as the file, as its frame, and as its contents.
  constexpr cache::Envelope envelope{"KILNBNDL", 1};
  for (const std::string& file :
       {std::string(data, size), envelope.seal({data, size}), envelope.seal(frame)}) {
    try {
      const cache::Bundle bundle = cache::Bundle::decode(file);
      bundle.notes.value("manifest");
      for (const auto& entry : bundle.entries) decode_binary(entry.second);
    } catch (const cache::FormatError&) {
      // The one right way to refuse.
    }
  }
  return 0;
}
