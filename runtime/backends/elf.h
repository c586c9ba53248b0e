// The little of ELF that it takes to read what a compiler has just produced.
#pragma once

#include <elf.h>

#include <cstring>
#include <string_view>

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

inline std::string_view section(std::string_view file, std::string_view name) {
  const auto header = read<Elf64_Ehdr>(file, 0);
  const auto entry = [&](std::size_t index) {
    return read<Elf64_Shdr>(file, header.e_shoff + index * header.e_shentsize);
  };
  const std::string_view names = file.substr(entry(header.e_shstrndx).sh_offset);
  for (std::size_t index = 0; index < header.e_shnum; ++index) {
    const Elf64_Shdr candidate = entry(index);
    const std::string_view rest = names.substr(candidate.sh_name);
    if (rest.substr(0, rest.find('\0')) == name)
      return file.substr(candidate.sh_offset, candidate.sh_size);
  }
  fail(ErrorKind::internal, "the compiler's output has no section {}", name);
}

}  // namespace kiln::elf
