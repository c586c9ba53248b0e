#include "runtime/backends/variables.h"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>

#include "runtime/backends/elf.h"

namespace kiln {
namespace {

bool is_addressable(const elf::Symbol& symbol, Backend backend) {
  const std::string_view section = symbol.section;
  switch (backend) {
    case Backend::cuda: return section.starts_with(".nv.global") || section == ".nv.constant3";
    // HIP's loader sees only what the code object exports.
    case Backend::hip: return !symbol.is_local;
    // A write to any other section would end the process.
    case Backend::host: return section == ".data" || section == ".bss";
  }
  return false;
}

/// Without the namespaces that the source cannot spell: unnamed ones, and NVRTC's for statics.
std::string source_name(const std::string& symbol) {
  // A plain name such as `f` would be taken for a type's code.
  if (!symbol.starts_with("_Z")) return symbol;
  const std::unique_ptr<char, void (*)(void*)> demangled(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  std::string name = demangled ? demangled.get() : symbol;
  if (name.starts_with("_INTERNAL_")) name.erase(0, name.find("::") + 2);
  constexpr std::string_view unnamed = "(anonymous namespace)::";
  for (std::size_t at = name.find(unnamed); at != std::string::npos; at = name.find(unnamed))
    name.erase(at, unnamed.size());
  return name;
}

/// As against what a compiler or Kiln's headers added.
bool is_the_sources(std::string_view name) {
  return !name.starts_with("__") && !name.starts_with("kiln::") &&
         name.find_first_of(".$") == std::string_view::npos;
}

}  // namespace

std::vector<VariableSymbol> variables_of(std::string_view code, Backend backend) {
  std::vector<VariableSymbol> variables;
  for (const elf::Symbol& symbol : elf::data_symbols(code)) {
    if (!is_addressable(symbol, backend)) continue;
    std::string name = source_name(std::string(symbol.name));
    if (is_the_sources(name))
      variables.push_back({std::move(name), std::string(symbol.name), symbol.address, symbol.size});
  }
  return variables;
}

}  // namespace kiln
