#include "cache/entry.h"

#include "cache/bytes.h"
#include "runtime/jit/stored_form.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace kiln;
  const std::string_view bytes(data, size);
  // Sealed, the input gets past the checksum, which a fuzzer would never satisfy.
  for (const std::string& file : {std::string(bytes), cache::Envelope{"KILNENTR", 1}.seal(bytes)}) {
    try {
      const cache::Entry entry = cache::decode_entry(file);
      if (encode_binary(decode_binary(entry.value)) != entry.value) __builtin_trap();
    } catch (const cache::FormatError&) {
      // The one right way to refuse.
    }
  }
  return 0;
}
