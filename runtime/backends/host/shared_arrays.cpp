#include "runtime/backends/host/shared_arrays.h"

#include <algorithm>

#include "runtime/backends/elf.h"

namespace kiln::host {

bool may_have_extern_shared(const Source& source) {
  const auto mentions = [&](std::string_view word) {
    const auto has_it = [&](const std::string& text) { return text.find(word) != text.npos; };
    return has_it(source.source) || std::ranges::any_of(source.options, has_it) ||
           std::ranges::any_of(source.headers,
                               [&](const auto& each) { return has_it(each.second); });
  };
  return (mentions("extern") && mentions("__shared__")) || mentions("HIP_DYNAMIC_SHARED");
}

std::vector<std::string> shared_array_aliases(std::string_view object) {
  const std::string_view symbols = elf::section(object, ".symtab");
  const std::string_view names = elf::section(object, ".strtab");
  std::vector<std::string> options;
  for (std::size_t offset = 0; offset < symbols.size(); offset += sizeof(Elf64_Sym)) {
    const auto symbol = elf::read<Elf64_Sym>(symbols, offset);
    if (symbol.st_shndx != SHN_UNDEF) continue;
    const std::string_view rest = names.substr(symbol.st_name);
    const std::string_view name = rest.substr(0, rest.find('\0'));
    if (ELF64_ST_TYPE(symbol.st_info) == STT_TLS)
      options.push_back(fmt::format("-Wl,--defsym=\"{}\"=kiln_dynamic_shared", name));
    // g++ calls an array's initialiser without asking whether there is one.
    if (name == "__tls_init" || name.starts_with("_ZTH"))
      options.push_back(fmt::format("-Wl,--defsym=\"{}\"=kiln_do_nothing", name));
  }
  return options;
}

}  // namespace kiln::host
