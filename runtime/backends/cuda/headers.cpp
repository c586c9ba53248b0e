#include "runtime/backends/cuda/headers.h"

#include <sys/stat.h>

#include <algorithm>
#include <ctime>
#include <deque>
#include <unordered_set>

#include "cache/bytes.h"
#include "cache/file.h"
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

const DialectHeader* dialect_header(std::string_view name) {
  const auto found = std::ranges::find(dialect_headers(), name, &DialectHeader::name);
  return found != dialect_headers().end() ? &*found : nullptr;
}

std::vector<std::string_view> texts_of(const Source& source) {
  std::vector<std::string_view> texts = {source.source};
  for (const auto& header : source.headers) texts.push_back(header.second);
  return texts;
}

/// Those that neither the source nor the dialect has.
std::vector<std::string> nvidias_headers_in(const Source& source) {
  std::vector<std::string> names;
  for (const std::string_view text : texts_of(source)) {
    for (const HeaderNames::Spelled& spelled : header_names_in(text).spelled) {
      std::string name(spelled.name());
      if (!name.starts_with("kiln/") && !source.headers.contains(name) &&
          dialect_header(name) == nullptr && package_of(name) != nullptr)
        names.push_back(std::move(name));
    }
  }
  return names;
}

/// People include all of CUB for these parts. The others have host code, which NVRTC refuses.
bool is_device_code_of_cub(std::string_view header) {
  return std::ranges::any_of(
      split("block/ warp/ thread/ config. util_ptx. util_type.", " "),
      [&](const std::string& part) { return header.starts_with("cub/" + part); });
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

bool names_nvidias_header(const Source& source) { return !nvidias_headers_in(source).empty(); }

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

struct InstalledHeaders::File {
  /// What a write changes.
  using Stamp = std::tuple<ino_t, off_t, std::time_t, long>;

  Stamp stamp;
  std::string digest;
  /// With their quotes or angle brackets.
  std::vector<std::string> operands;
  bool has_computed;
};

/// Follows every #include, as the compiler would resolve it.
class InstalledHeaders::Walk {
 public:
  Walk(InstalledHeaders& installed, const Source& source)
      : installed_(installed), source_(source) {}

  /// Whether it was found.
  bool search(const std::string& name) {
    return std::ranges::any_of(installed_.folders(),
                               [&](const fs::path& folder) { return add_file(folder, name); });
  }

  Use finish() && {
    for (const std::string_view text : texts_of(source_)) add_text(text);
    for (const std::string& option : source_.options) add_file_names(option, in_macros_);
    for (std::size_t i = 0; has_computed_ && i < in_macros_.size(); ++i)
      add_name(std::string(in_macros_[i]));
    for (; !pending_.empty(); pending_.pop_front()) add_includes(pending_.front());
    std::ranges::sort(read_);
    use_.digest = cache::digest_of(join(read_, "\n"));
    return std::move(use_);
  }

 private:
  struct Found {
    const fs::path& folder;
    fs::path name;
    std::shared_ptr<const File> file;
  };

  void add_name(const std::string& name) {
    if (!names_.insert(name).second || source_.headers.contains(name)) return;
    const auto own = std::ranges::find(kernel_templates(), name, &Header::name);
    if (own != kernel_templates().end()) return add_text(own->text);
    const DialectHeader* dialect = dialect_header(name);
    if (dialect == nullptr) {
      search(name);
    } else if (dialect->is_nvidias && search(name)) {
      use_.replaced.insert(name);
    } else {
      add_text(dialect->text);
    }
  }

  void add_text(std::string_view text) {
    const HeaderNames names = header_names_in(text);
    for (const HeaderNames::Spelled& spelled : names.spelled) add_name(std::string(spelled.name()));
    in_macros_.insert(in_macros_.end(), names.in_macros.begin(), names.in_macros.end());
    has_computed_ |= names.has_computed;
  }

  bool add_file(const fs::path& folder, const fs::path& name) {
    const std::string path = folder / name;
    if (paths_.contains(path)) return true;
    std::shared_ptr<const File> file = installed_.file_at(path);
    if (!file) return false;
    paths_.insert(path);
    read_.push_back(name.string() + " " + file->digest);
    pending_.push_back({folder, name, std::move(file)});
    return true;
  }

  void respell(const Found& found, const std::string& operand, const std::string& name) {
    auto& [path, respellings] = use_.respelled[found.name];
    path = found.folder / found.name;
    respellings[operand] = name;
    add_name(name);
  }

  void add_includes(const Found& found) {
    for (const std::string& operand : found.file->operands) {
      const std::string name = operand.substr(1, operand.size() - 2);
      const fs::path beside = (found.name.parent_path() / name).lexically_normal();
      // NVRTC looks beside a file only if it may look in the current folder too.
      if (operand[0] == '"' && beside != name && add_file(found.folder, beside)) {
        respell(found, operand, beside);
      } else if (found.name == "cub/cub.cuh" && !is_device_code_of_cub(name)) {
        respell(found, operand, "cub/config.cuh");
      } else {
        add_name(name);
      }
    }
    // A macro, as in Thrust's choice of a system, may name any header of the same library.
    const fs::path library = *found.name.begin();
    if (!found.file->has_computed || !whole_libraries_.insert(found.folder / library).second)
      return;
    std::error_code unreadable;
    for (const fs::path& path :
         fs::recursive_directory_iterator(found.folder / library, unreadable))
      add_file(found.folder, path.lexically_relative(found.folder));
  }

  InstalledHeaders& installed_;
  const Source& source_;
  std::unordered_set<std::string> names_;
  std::unordered_set<std::string> paths_;
  std::unordered_set<std::string> whole_libraries_;
  std::vector<std::string_view> in_macros_;
  bool has_computed_ = false;
  std::deque<Found> pending_;
  /// Each file's name within its folder, and its digest.
  std::vector<std::string> read_;
  Use use_;
};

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

InstalledHeaders::Use InstalledHeaders::use_by(const Source& source) {
  Walk walk(*this, source);
  bool has_any = false;
  for (const std::string& name : nvidias_headers_in(source)) has_any |= walk.search(name);
  return has_any ? std::move(walk).finish() : Use();
}

void InstalledHeaders::supply(const Source& source, TranslationUnit& unit) {
  const Use use = use_by(source);
  if (use.digest.empty()) return;
  std::erase_if(unit.headers, [&](const Header& header) {
    return use.replaced.contains(std::string(header.name));
  });
  for (const auto& [name, file] : use.respelled) {
    if (!source.headers.contains(name))
      unit.add_header(name,
                      respelled(read_users_file(file.first, limits::source_bytes), file.second));
  }
  // Its umbrella header has been relieved of what that check is about.
  unit.options.emplace_back("-DCCCL_DISABLE_CUB_NVRTC_COMPATIBILITY_CHECK");
  for (const fs::path& folder : folders()) unit.options.push_back("-I" + folder.string());
}

std::shared_ptr<const InstalledHeaders::File> InstalledHeaders::file_at(const std::string& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return nullptr;
  const File::Stamp stamp = {status.st_ino, status.st_size, status.st_ctim.tv_sec,
                             status.st_ctim.tv_nsec};
  const std::scoped_lock lock(mutex_);
  if (const auto known = files_.find(path); known != files_.end() && known->second->stamp == stamp)
    return known->second;
  std::string text;
  try {
    text = cache::read_file(path);
  } catch (const std::system_error&) {
    return nullptr;  // The compiler cannot read it either.
  }
  const HeaderNames names = header_names_in(text);
  auto file = std::make_shared<File>(File{stamp, cache::digest_of(text), {}, names.has_computed});
  for (const HeaderNames::Spelled& spelled : names.spelled)
    file->operands.emplace_back(spelled.operand);
  // A second write within one tick of the file system's clock would leave the stamp as it is.
  constexpr std::time_t longest_tick = 2;
  if (status.st_ctim.tv_sec + longest_tick < std::time(nullptr)) files_[path] = file;
  return file;
}

}  // namespace kiln::cuda
