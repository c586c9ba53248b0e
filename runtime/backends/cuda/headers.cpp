#include "runtime/backends/cuda/headers.h"

#include <algorithm>

#include "runtime/backends/cuda/libraries.h"
#include "runtime/backends/dialect.h"
#include "runtime/core/limits.h"
#include "runtime/core/text.h"
#include "runtime/user/header_names.h"
#include "runtime/user/source_files.h"

namespace kiln::cuda {
namespace {

namespace fs = std::filesystem;

struct Package {
  /// How its headers' names start.
  std::string_view prefixes;
  /// A file by which its folder is known.
  std::string_view marker;
  std::string_view how_to_get;
};

// clang-format off
constexpr Package packages[] = {
    {"cub/ thrust/ cuda/ nv/", "cuda/std/version",
     "the CUDA toolkit, conda-forge's cuda-cccl or PyPI's nvidia-cuda-cccl"},
    {"cutlass/ cute/", "cutlass/cutlass.h", "conda-forge's cutlass or PyPI's nvidia-cutlass"},
    {"crt/", "crt/host_defines.h",
     "the CUDA toolkit, conda-forge's cuda-crt or PyPI's nvidia-cuda-crt"},
    {"curand", "curand_kernel.h",
     "the CUDA toolkit, conda-forge's libcurand-dev or PyPI's nvidia-curand"},
    {"mma.h cuda_ cuComplex.h cooperative_groups device_ driver_types.h library_types.h sm_ "
     "surface_ texture_ vector_", "cuda_fp16.hpp",
     "the CUDA toolkit, conda-forge's cuda-cudart-dev or PyPI's nvidia-cuda-runtime"}};
// clang-format on

const Package* package_of(std::string_view header) {
  for (const Package& package : packages) {
    for (const std::string& prefix : split(package.prefixes, " ")) {
      if (header.starts_with(prefix)) return &package;
    }
  }
  return nullptr;
}

WalkStart names_in(const Source& source) {
  WalkStart start;
  std::vector<std::string_view> in_macros;
  bool has_computed = false;
  const auto add = [&](std::string_view text) {
    const HeaderNames names = header_names_in(text);
    for (const HeaderNames::Spelled& spelled : names.spelled) start.wanted.emplace(spelled.name());
    in_macros.insert(in_macros.end(), names.in_macros.begin(), names.in_macros.end());
    has_computed |= names.has_computed;
  };
  add(source.source);
  for (const auto& [name, text] : source.headers) {
    start.own.insert(name);
    add(text);
  }
  for (const std::string& option : source.options) add_file_names(option, in_macros);
  if (has_computed) start.wanted.insert(in_macros.begin(), in_macros.end());
  std::erase_if(start.wanted, [&](const std::string& name) { return start.own.contains(name); });
  return start;
}

bool is_only_nvidias(const std::string& name) {
  return !name.starts_with("kiln/") && find_dialect_header(name) == nullptr &&
         package_of(name) != nullptr;
}

cache::Key key_of_note(const WalkStart& start, const std::vector<fs::path>& folders) {
  cache::Key key;
  key.add("kernel", "note on headers")
      .add("format", "1")
      .add("templates", kernel_templates_digest());
  for (const fs::path& folder : folders) key.add("folder", folder.native());
  return key.add("wanted", join(start.wanted, "\n")).add("own", join(start.own, "\n"));
}

/// The digest, if no file has changed since.
///
///     note := digest:text, stamps:text
std::optional<std::string> digest_in(const std::optional<std::string>& note) {
  if (!note) return std::nullopt;
  try {
    cache::Reader reader(*note);
    const std::string digest(reader.text());
    if (cache::Stamps::still_hold(reader.text())) return digest;
  } catch (const cache::FormatError&) {
    // As with any fault of the cache, it is a miss.
  }
  return std::nullopt;
}

/// As NVRTC, Clang and GCC word it.
std::string_view missing_header_in(std::string_view log) {
  constexpr std::pair<std::string_view, std::string_view> around[] = {
      {"open source file \"", "\""},
      {"error: '", "' file not found"},
      {"error: ", ": No such file"}};
  for (const auto& [before, after] : around) {
    const std::size_t start = log.rfind(before);
    if (start == std::string_view::npos) continue;
    const std::string_view rest = log.substr(start + before.size());
    if (const std::size_t end = rest.find(after); end < rest.find('\n')) return rest.substr(0, end);
  }
  return {};
}

}  // namespace

bool names_nvidias_header(const Source& source) {
  return std::ranges::any_of(names_in(source).wanted, is_only_nvidias);
}

std::optional<std::string> advice_on_headers(std::string_view log, Backend backend) {
  const std::string_view header = missing_header_in(log);
  const Package* package = package_of(header);
  if (package == nullptr) return std::nullopt;
  if (backend != Backend::cuda) {
    return fmt::format(
        "<{}> is NVIDIA's, and only NVIDIA's targets have it. Put its use under #ifdef "
        "__CUDACC_RTC__, with portable code for the others",
        header);
  }
  return fmt::format(
      "NVIDIA's <{}> was not found. Install {}, or list the folders of NVIDIA's headers in {}",
      header, package->how_to_get, include_variable);
}

const std::vector<fs::path>& InstalledHeaders::folders() {
  std::call_once(searched_, [this] {
    const std::string chosen = environment(include_variable);
    for (const std::string& folder : split(chosen, ":")) folders_.push_back(fs::absolute(folder));
    if (!chosen.empty()) return;
    // A nearer folder comes first, as another may also have a different release's runtime.
    std::vector<Package> missing(std::begin(packages), std::end(packages));
    for (const fs::path& folder : include_folders_near(nvrtc_)) {
      const auto is_here = [&](const Package& package) {
        std::error_code unreadable;
        return exists(folder / package.marker, unreadable);
      };
      if (std::erase_if(missing, is_here) > 0) folders_.push_back(folder);
    }
  });
  return folders_;
}

std::optional<WalkStart> InstalledHeaders::start_for(const Source& source) {
  WalkStart start = names_in(source);
  for (const std::string& name : start.wanted) {
    if (!is_only_nvidias(name)) continue;
    for (const fs::path& folder : folders()) {
      if (std::error_code unreadable; exists(folder / name, unreadable)) return start;
    }
  }
  return std::nullopt;
}

std::string InstalledHeaders::digest_for(const Source& source, cache::Store* notes) {
  const std::optional<WalkStart> start = start_for(source);
  if (!start) return {};
  const cache::Key key = key_of_note(*start, folders());
  const std::scoped_lock lock(mutex_);
  std::optional<std::string>& note = notes_[key.bytes()];
  if (!note && notes != nullptr) note = notes->get(key);
  if (const std::optional<std::string> digest = digest_in(note)) return *digest;

  ReachedHeaders reached = walk_headers(*start, folders());
  if (reached.stamps.are_settled()) {
    note = cache::Writer().text(reached.digest).text(reached.stamps.take()).take();
    if (notes != nullptr) notes->put(key, *note);
  }
  return reached.digest;
}

void InstalledHeaders::supply(const Source& source, TranslationUnit& unit) {
  const std::optional<WalkStart> start = start_for(source);
  if (!start) return;
  const ReachedHeaders reached = walk_headers(*start, folders());
  std::erase_if(unit.headers, [&](const Header& header) {
    return reached.replaced.contains(std::string(header.name));
  });
  for (const auto& [name, file] : reached.respelled) {
    if (!source.headers.contains(name))
      unit.add_header(name,
                      respelled(read_users_file(file.first, limits::source_bytes), file.second));
  }
  // Its umbrella header has been relieved of what that check is about.
  unit.options.emplace_back("-DCCCL_DISABLE_CUB_NVRTC_COMPATIBILITY_CHECK");
  for (const fs::path& folder : folders()) unit.options.push_back("-I" + folder.string());
}

}  // namespace kiln::cuda
