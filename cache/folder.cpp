#include "cache/folder.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "cache/file.h"
#include "cache/lock.h"

namespace kiln::cache {
namespace {

namespace fs = std::filesystem;

template <class Visit>
void for_each_path(const fs::path& folder, Visit visit) {
  std::error_code error;
  for (fs::directory_iterator each(folder, error), end; !error && each != end;
       each.increment(error))
    visit(each->path());
}

template <class Visit>
void for_each_file(const fs::path& folder, Visit visit) {
  for_each_path(folder, [&](const fs::path& path) {
    struct stat status {};
    if (::lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return;
    const auto modified = std::chrono::seconds(status.st_mtim.tv_sec) +
                          std::chrono::nanoseconds(status.st_mtim.tv_nsec);
    visit(StoredFile{path, static_cast<std::uint64_t>(status.st_size),
                     std::chrono::system_clock::time_point(modified)});
  });
}

bool is_hex(const std::string& text, std::size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

}  // namespace

std::vector<StoredFile> Folder::entries() const {
  std::vector<StoredFile> files;
  for_each_path(root_, [&](const fs::path& shard) {
    if (!is_hex(shard.filename(), 2)) return;
    for_each_file(shard, [&](StoredFile file) {
      if (file.path.extension() == ".kiln" && is_hex(file.path.stem(), 32))
        files.push_back(std::move(file));
    });
  });
  std::ranges::sort(files, {}, &StoredFile::modified);
  return files;
}

void Folder::sweep(std::chrono::seconds age) const {
  for_each_file(work(), [&](const StoredFile& file) {
    if (std::chrono::system_clock::now() - file.modified < age) return;
    if (file.path.extension() == StagedFile::suffix) ::unlink(file.path.c_str());
    // Taking a lock and letting it go removes its file. One that is held stays.
    if (file.path.extension() == ".kiln-lock") const Lock taken(file.path, {});
  });
}

}  // namespace kiln::cache
