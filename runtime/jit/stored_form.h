// A module as the stores see it: a key and some bytes.
#pragma once

#include <string>
#include <string_view>

#include "cache/key.h"
#include "runtime/backends/compiler.h"

namespace kiln {

/// All that shapes a binary, but for the compiler that makes it.
cache::Key portable_key(const Source& source, const Target& target);

/// With the compiler, and with the headers that come with it.
cache::Key full_key(const Source& source, const Target& target, const Compiler& compiler,
                    cache::Store* notes = nullptr);

///     binary := code:text, kernel*
///     kernel := name:text, symbol:text, count:number, (offset:number, size:number){count}
std::string encode_binary(const Binary& binary);

/// Throws cache::FormatError.
Binary decode_binary(std::string_view bytes);

}  // namespace kiln
