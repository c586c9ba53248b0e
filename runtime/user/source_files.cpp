#include "runtime/user/source_files.h"

#include <climits>
#include <deque>
#include <map>
#include <set>

#include "cache/file.h"
#include "runtime/core/error.h"
#include "runtime/core/limits.h"
#include "runtime/core/text.h"
#include "runtime/user/header_names.h"
#include "runtime/user/includes.h"
#include "runtime/user/source_text.h"

namespace kiln {
namespace {

namespace fs = std::filesystem;

/// A relative name of the letters that every compiler takes. Of an absolute path, only the last
/// part is kept.
std::string plain_name(const fs::path& path) {
  std::string name = path.is_absolute() ? path.filename() : path.lexically_normal();
  while (name.starts_with("../")) name.erase(0, 3);
  std::ranges::replace_if(name, std::not_fn(is_path_letter), '_');
  std::ranges::replace(name, '~', '_');
  return name;
}

using Aliases = std::set<std::pair<std::string_view, std::string_view>>;

/// The words, and what they become as macros take the places of their folders, as in ROOT/tag.h.
std::set<std::string> expansions_of(const std::vector<std::string_view>& words,
                                    const Aliases& aliases) {
  constexpr std::size_t most_names = 4096;
  std::set<std::string> names(words.begin(), words.end());
  std::deque<std::string> pending(names.begin(), names.end());
  for (; !pending.empty() && names.size() < words.size() + most_names; pending.pop_front()) {
    const std::string& name = pending.front();
    for (std::size_t from = 0, to = 0; (to = name.find('/', from)) != std::string::npos;
         from = to + 1) {
      const std::string_view folder = std::string_view(name).substr(from, to - from);
      for (auto alias = aliases.lower_bound({folder, ""});
           alias != aliases.end() && alias->first == folder; ++alias) {
        std::string expanded = std::string(name).replace(from, to - from, alias->second);
        if (expanded.size() < PATH_MAX && names.insert(expanded).second)
          pending.push_back(std::move(expanded));
      }
    }
  }
  return names;
}

class FileReader {
 public:
  explicit FileReader(Source source) : source_(std::move(source)) {}

  Source read(const std::optional<fs::path>& folder) && {
    if (source_.file.empty()) {
      texts_.push_back({"", folder, as_plain_text(source_.source)});
    } else {
      add_file(source_.file, source_.file.filename());
    }
    for (auto& [name, text] : source_.headers) {
      taken_.insert(name);
      texts_.push_back({name, std::nullopt, std::move(text), true});
    }
    for (const std::string& option : source_.options) add_file_names(option, in_macros_);
    // A file that only a macro names may define more macros.
    for (std::size_t next = 0; next < texts_.size(); find_computed()) {
      while (next < texts_.size()) find_spelled(texts_[next++]);
    }
    return finish();
  }

 private:
  struct Text {
    std::string name;
    /// Where its quoted includes are looked for first.
    std::optional<fs::path> folder;
    std::string text;
    /// One of Source::headers, which keeps its name.
    bool is_given = false;
    /// The operands that are to be respelled, each with its file, or null if there is none.
    std::vector<std::pair<HeaderNames::Spelled, const Text*>> includes{};
  };

  const Text& add_file(const fs::path& path, const fs::path& name) {
    std::error_code unreadable;
    const Text*& known = files_[fs::canonical(path, unreadable)];
    if (known != nullptr) return *known;
    std::string text = as_plain_text(read_users_file(path, limits::source_bytes));
    if ((bytes_ += text.size()) > limits::source_bytes) {
      fail(ErrorKind::limit, "with {}, the source's files are past the limit of {} bytes",
           path.string(), limits::source_bytes);
    }
    return *(known =
                 &texts_.emplace_back(Text{plain_name(name), path.parent_path(), std::move(text)}));
  }

  /// `beside` is the includer, if the name is in quotes.
  const Text* find(std::string_view name, const Text* beside) {
    const auto is_file = [](const fs::path& path) {
      std::error_code unreadable;
      return is_regular_file(path, unreadable);
    };
    if (beside != nullptr && beside->folder && is_file(*beside->folder / name))
      return &add_file(*beside->folder / name, fs::path(beside->name).parent_path() / name);
    if (name.starts_with('/') && is_file(name)) return &add_file(name, name);
    for (const fs::path& folder : source_.include_dirs) {
      if (is_file(folder / name)) return &add_file(folder / name, name);
    }
    return nullptr;
  }

  void find_spelled(Text& text) {
    const HeaderNames names = header_names_in(text.text);
    for (const HeaderNames::Spelled& spelled : names.spelled) {
      const std::string name(spelled.name());
      if (source_.headers.contains(name)) continue;
      const Text* file = find(name, spelled.is_quoted() ? &text : nullptr);
      if (file != nullptr || (!text.is_given && leaves_tree(name))) {
        text.includes.emplace_back(spelled, file);
      } else {
        taken_.insert(name);  // It may be one of Kiln's or NVIDIA's.
      }
    }
    if (names.has_computed) with_computed_.emplace(text.folder, &text);
    in_macros_.insert(in_macros_.end(), names.in_macros.begin(), names.in_macros.end());
    aliases_.insert(names.aliases.begin(), names.aliases.end());
  }

  /// Such an #include cannot be respelled, so the name that the macro has must lead to the file.
  void find_computed() {
    if (with_computed_.empty()) return;
    for (const std::string& name : expansions_of(in_macros_, aliases_)) {
      if (name != plain_name(name) || source_.headers.contains(name)) continue;
      for (const auto& [folder, includer] : with_computed_) {
        if (const Text* file = find(name, includer)) computed_.try_emplace(name, file);
      }
    }
  }

  void settle_name(Text& file) {
    const auto is_free = [&] {
      const auto computed = computed_.find(file.name);
      return (computed == computed_.end() || computed->second == &file) &&
             !file.name.starts_with("kiln/") && taken_.insert(file.name).second;
    };
    while (!is_free()) file.name = "_/" + file.name;
  }

  static std::string respelled(const Text& text) {
    Respellings names;
    for (const auto& [spelled, file] : text.includes) {
      names.emplace(spelled.operand,
                    file != nullptr ? file->name : "not-found/" + plain_name(spelled.name()));
    }
    return kiln::respelled(text.text, names);
  }

  Source finish() {
    const Text& main = texts_.front();
    for (Text& text : texts_) {
      if (!text.is_given && !text.name.empty()) settle_name(text);
    }
    Source read{respelled(main), std::move(source_.kernels), {}, source_.options};
    if (!main.name.empty()) read.source.insert(0, fmt::format("#line 1 \"{}\"\n", main.name));
    for (const Text& text : texts_) {
      if (&text != &main) read.headers[text.name] = respelled(text);
      for (const auto& include : text.includes) {
        if (include.second == &main) read.headers[main.name] = respelled(main);
      }
    }
    for (const auto& [name, file] : computed_)
      read.headers.try_emplace(name, fmt::format("#include <{}>\n", file->name));
    return read;
  }

  Source source_;
  /// The source's own comes first.
  std::deque<Text> texts_;
  /// By their canonical paths, so that a file has one name however it is reached.
  std::map<fs::path, const Text*> files_;
  std::size_t bytes_ = 0;
  std::set<std::string> taken_;
  /// One from each folder that has any.
  std::map<std::optional<fs::path>, const Text*> with_computed_;
  std::vector<std::string_view> in_macros_;
  Aliases aliases_;
  std::map<std::string, const Text*> computed_;
};

}  // namespace

std::string read_users_file(const fs::path& file, std::size_t most) {
  try {
    const cache::File opened = cache::open_to_read(file);
    if (!is_regular_file(file)) reject("{} is not a regular file", file.string());
    if (opened.size() > most)
      fail(ErrorKind::limit, "{} is past the limit of {} bytes", file.string(), most);
    return opened.read(0, opened.size());
  } catch (const std::system_error& error) {
    reject("cannot read {}", error.what());
  }
}

Source with_files_read(Source source, const std::optional<fs::path>& folder) {
  if (source.file.empty() && source.include_dirs.empty() && !folder) return source;
  if (!source.file.empty() && !source.source.empty()) reject("give a source or a file, not both");
  for (const fs::path& include_dir : source.include_dirs) {
    if (std::error_code unreadable; !is_directory(include_dir, unreadable))
      reject("the include folder {} does not exist", include_dir.string());
  }
  return FileReader(std::move(source)).read(folder);
}

}  // namespace kiln
