#include "runtime/backends/loader.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <mutex>
#include <set>
#include <span>
#include <system_error>

#include "cache/file.h"
#include "runtime/core/error.h"
#include "runtime/core/process.h"
#include "runtime/core/text.h"

namespace kiln::loader {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> all_loaded() {
  std::vector<std::string> names;
  ::dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t /*size*/, void* list) {
        static_cast<std::vector<std::string>*>(list)->emplace_back(library->dlpi_name);
        return 0;
      },
      &names);
  return names;
}

struct Opened {
  std::mutex mutex;
  std::set<fs::path> paths;
};

/// Never destroyed, since a background compile may outlive main().
Opened& opened_by_kiln() {
  static auto* const opened = new Opened;
  return *opened;
}

bool has_stem(std::string_view name, std::string_view stem) {
  constexpr std::size_t hash_length = 8;
  if (!name.starts_with(stem)) return false;
  name.remove_prefix(stem.size());
  if (name.starts_with('-') && name.find_first_not_of("0123456789abcdef", 1) == 1 + hash_length)
    name.remove_prefix(1 + hash_length);
  return name == ".so" || name.starts_with(".so.");
}

/// What a program prints. Nothing, if it cannot be run.
std::string output_of(const std::vector<std::string>& command) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return "";
  std::optional<Process> process;
  try {
    process.emplace(command, Process::Streams{.output = ends[1], .error = ends[1]});
  } catch (const Error&) {
    process.reset();  // The pipe then reads as empty.
  }
  ::close(ends[1]);
  std::string output;
  std::array<char, 4096> piece{};
  for (ssize_t size = 0;
       (size = TEMP_FAILURE_RETRY(::read(ends[0], piece.data(), piece.size()))) > 0;)
    output.append(piece.data(), size);
  ::close(ends[0]);
  return output;
}

}  // namespace

void* open(const fs::path& library) {
  const std::vector<std::string> before = all_loaded();
  void* handle = ::dlopen(library.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (handle == nullptr) return nullptr;
  if (const fs::path path = path_of(handle); std::ranges::count(before, path.native()) == 0) {
    const std::scoped_lock lock(opened_by_kiln().mutex);
    opened_by_kiln().paths.insert(path);
  }
  return handle;
}

fs::path path_of(void* handle) {
  const link_map* map = nullptr;
  ::dlinfo(handle, RTLD_DI_LINKMAP, &map);
  return map->l_name;
}

std::vector<fs::path> loaded_by_program(std::string_view stem) {
  std::vector<fs::path> paths;
  for (fs::path path : all_loaded()) {
    if (!has_stem(path.filename().native(), stem)) continue;
    const std::scoped_lock lock(opened_by_kiln().mutex);
    if (!opened_by_kiln().paths.contains(path)) paths.push_back(std::move(path));
  }
  return paths;
}

bool would_take(const fs::path& file) {
  ElfW(Ehdr) theirs{};
  try {
    if (!fs::is_regular_file(file)) return false;
    cache::read_file(file, sizeof theirs).copy(reinterpret_cast<char*>(&theirs), sizeof theirs);
  } catch (const std::system_error&) {
    return false;
  }
  if (std::memcmp(theirs.e_ident, ELFMAG, SELFMAG) != 0) return true;  // Loading it will say why.
  Dl_info own{};
  ::dladdr(reinterpret_cast<const void*>(&all_loaded), &own);
  const auto& ours = *static_cast<const ElfW(Ehdr)*>(own.dli_fbase);
  return theirs.e_ident[EI_CLASS] == ours.e_ident[EI_CLASS] && theirs.e_machine == ours.e_machine;
}

std::vector<fs::path> folders() {
  void* program = ::dlopen(nullptr, RTLD_LAZY);
  Dl_serinfo sizes{};
  if (::dlinfo(program, RTLD_DI_SERINFOSIZE, &sizes) != 0) return {};
  std::vector<Dl_serinfo> room(sizes.dls_size / sizeof sizes + 1, sizes);
  ::dlinfo(program, RTLD_DI_SERINFO, room.data());
  std::vector<fs::path> paths;
  for (const Dl_serpath& entry : std::span(&room[0].dls_serpath[0], sizes.dls_cnt))
    paths.emplace_back(entry.dls_name);
  return paths;
}

std::vector<fs::path> cached(const std::vector<std::string>& names) {
  // Its lines are as in "libz.so.1 (libc6,x86-64) => /lib/libz.so.1".
  const std::vector<std::string> lines = split(output_of({"/sbin/ldconfig", "-p"}), "\t\n");
  std::vector<fs::path> paths;
  for (const std::string& name : names) {
    for (const std::string& line : lines) {
      if (line.starts_with(name + " (")) paths.emplace_back(line.substr(line.find("=> ") + 3));
    }
  }
  return paths;
}

}  // namespace kiln::loader
