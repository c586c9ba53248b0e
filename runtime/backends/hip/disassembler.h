// An AMD code object as text, through comgr. A test holds these declarations against its header.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "runtime/backends/library.h"

namespace kiln::hip {

struct DisassemblerApi {
  /// amd_comgr_disassembly_info_t, a struct of this one member.
  using Info = std::uint64_t;

  int (*create)(const char* architecture,
                std::uint64_t (*read)(std::uint64_t from, char* to, std::uint64_t size, void* user),
                void (*print)(const char* instruction, void* user),
                void (*note_target)(std::uint64_t address, void* user), Info*) = nullptr;
  int (*next)(Info, std::uint64_t address, void* user, std::uint64_t* size) = nullptr;
  int (*destroy)(Info) = nullptr;
};

/// Each function's name, then a line for each instruction, with its address.
std::string disassemble(const Library& comgr, std::string_view code, std::string_view target);

}  // namespace kiln::hip
