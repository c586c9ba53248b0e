#include "runtime/backends/hip/disassembler.h"

#include <algorithm>

#include "runtime/backends/elf.h"
#include "runtime/core/error.h"
#include "runtime/core/scope_exit.h"

namespace kiln::hip {
namespace {

/// One function's text, as comgr's callbacks add to it.
struct Listing {
  const elf::Symbol& function;
  std::string& text;

  static std::uint64_t read(std::uint64_t from, char* to, std::uint64_t size, void* self) {
    const elf::Symbol& function = static_cast<Listing*>(self)->function;
    const std::uint64_t offset = from - function.address;
    return offset < function.contents.size() ? function.contents.copy(to, size, offset) : 0;
  }
  static void print(const char* instruction, void* self) {
    static_cast<Listing*>(self)->text += instruction;
  }
  static void note_target(std::uint64_t address, void* self) {
    static_cast<Listing*>(self)->text += fmt::format("  // To {:06x}", address);
  }
};

}  // namespace

std::string disassemble(const Library& comgr, std::string_view code, std::string_view target) {
  DisassemblerApi api;
  comgr.bind(api.create, "amd_comgr_create_disassembly_info");
  comgr.bind(api.next, "amd_comgr_disassemble_instruction");
  comgr.bind(api.destroy, "amd_comgr_destroy_disassembly_info");
  const std::string architecture = fmt::format("amdgcn-amd-amdhsa--{}", target);
  DisassemblerApi::Info info = 0;
  if (api.create(architecture.c_str(), Listing::read, Listing::print, Listing::note_target,
                 &info) != 0)
    fail(ErrorKind::unavailable, "comgr has no disassembler for {}", target);
  const ScopeExit destroy([&] { api.destroy(info); });

  std::vector<elf::Symbol> functions = elf::function_symbols(code);
  std::ranges::sort(functions, {}, &elf::Symbol::address);
  std::string text = fmt::format("// {}\n", architecture);
  for (const elf::Symbol& function : functions) {
    text += fmt::format("\n{}:\n", function.name);
    Listing listing{function, text};
    for (std::uint64_t offset = 0, size = 0; offset < function.size; offset += size) {
      text += fmt::format("  {:06x}", function.address + offset);
      if (api.next(info, function.address + offset, &listing, &size) != 0) {
        text += "\t<unknown>";
        size = sizeof(std::uint32_t);
      }
      text += '\n';
    }
  }
  return text;
}

}  // namespace kiln::hip
