#include "runtime/backends/elf.h"

#include <algorithm>

namespace kiln::elf {
namespace {

/// What older cubins have in place of STT_OBJECT.
constexpr int cuda_object = 13;

std::string_view part(std::string_view bytes, std::size_t offset, std::size_t size) {
  return bytes.substr(std::min(offset, bytes.size()), size);
}

std::string_view string_at(std::string_view table, std::size_t offset) {
  const std::string_view rest = part(table, offset, std::string_view::npos);
  return rest.substr(0, rest.find('\0'));
}

class Sections {
 public:
  explicit Sections(std::string_view file) : file_(file), header_(read<Elf64_Ehdr>(file, 0)) {}

  std::size_t count() const { return header_.e_shnum; }
  Elf64_Shdr operator[](std::size_t index) const {
    return read<Elf64_Shdr>(file_, header_.e_shoff + index * header_.e_shentsize);
  }
  std::string_view contents(const Elf64_Shdr& entry) const {
    return entry.sh_type == SHT_NOBITS ? "" : part(file_, entry.sh_offset, entry.sh_size);
  }
  std::string_view name(const Elf64_Shdr& entry) const {
    return string_at(contents((*this)[header_.e_shstrndx]), entry.sh_name);
  }

 private:
  std::string_view file_;
  Elf64_Ehdr header_;
};

std::vector<Symbol> symbols_of(std::string_view file, std::initializer_list<int> types) {
  std::vector<Symbol> symbols;
  if (!file.starts_with(ELFMAG)) return symbols;
  const Sections sections(file);
  for (std::size_t index = 0; index < sections.count(); ++index) {
    if (sections[index].sh_type != SHT_SYMTAB) continue;
    const std::string_view table = sections.contents(sections[index]);
    const std::string_view names = sections.contents(sections[sections[index].sh_link]);
    for (std::size_t offset = 0; offset < table.size(); offset += sizeof(Elf64_Sym)) {
      const auto entry = read<Elf64_Sym>(table, offset);
      const int type = ELF64_ST_TYPE(entry.st_info);
      if (std::ranges::count(types, type) == 0 || entry.st_size == 0 ||
          entry.st_shndx == SHN_UNDEF || entry.st_shndx >= sections.count()) {
        continue;
      }
      const Elf64_Shdr home = sections[entry.st_shndx];
      symbols.push_back({.name = string_at(names, entry.st_name),
                         .section = sections.name(home),
                         .address = entry.st_value,
                         .size = entry.st_size,
                         .is_local = ELF64_ST_BIND(entry.st_info) == STB_LOCAL,
                         .contents = part(sections.contents(home), entry.st_value - home.sh_addr,
                                          entry.st_size)});
    }
  }
  return symbols;
}

}  // namespace

std::string_view section(std::string_view file, std::string_view name) {
  const Sections sections(file);
  for (std::size_t index = 0; index < sections.count(); ++index) {
    if (sections.name(sections[index]) == name) return sections.contents(sections[index]);
  }
  fail(ErrorKind::internal, "the compiler's output has no section {}", name);
}

std::vector<Symbol> data_symbols(std::string_view file) {
  return symbols_of(file, {STT_OBJECT, cuda_object});
}

std::vector<Symbol> function_symbols(std::string_view file) { return symbols_of(file, {STT_FUNC}); }

}  // namespace kiln::elf
