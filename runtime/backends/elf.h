// The little of ELF that it takes to read what a compiler has produced.
#pragma once

#include <elf.h>

#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

#include "runtime/core/error.h"

namespace kiln::elf {

template <class T>
T read(std::string_view bytes, std::size_t offset) {
  if (offset > bytes.size() || bytes.size() - offset < sizeof(T)) {
    fail(ErrorKind::internal, "the compiler's output is not the ELF file expected");
  }
  T value;
  std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

std::string_view section(std::string_view file, std::string_view name);

/// Its views are of the file.
struct Symbol {
  std::string_view name;
  std::string_view section;
  std::uint64_t address = 0;
  std::uint64_t size = 0;
  bool is_local = false;
  /// Empty for one that starts as zeros.
  std::string_view contents;
};

/// The variables and constants that the file defines.
std::vector<Symbol> data_symbols(std::string_view file);
std::vector<Symbol> function_symbols(std::string_view file);

}  // namespace kiln::elf
