#include "runtime/core/options.h"

#include <algorithm>
#include <vector>

#include "runtime/core/error.h"
#include "runtime/core/text.h"

namespace kiln {
namespace {

namespace fs = std::filesystem;

template <class Enum>
Enum parse_choice(std::string_view what, std::string_view text,
                  const std::vector<std::string_view>& names) {
  const auto found = std::ranges::find(names, lower_case(text));
  if (found == names.end())
    reject("unknown {} {}; the choices are {}", what, quote(text), join(names));
  return static_cast<Enum>(found - names.begin());
}

std::vector<std::string_view> mode_names() { return {"auto", "exact", "dynamic"}; }

LogLevel parse_level(std::string_view text) {
  if (lower_case(text) == "warn") return LogLevel::warning;
  return parse_choice<LogLevel>("log level", text, {"debug", "info", "warning", "error", "off"});
}

std::string parse_text(std::string_view text) { return std::string(text); }

/// Calls `visit(name, variable, field, parser)` for each option that has a text form.
template <class Visit>
void for_each_option(Options& options, Visit visit) {
  visit("device", "KILN_DEVICE", options.device, parse_text);
  visit("cache-dir", "KILN_CACHE_DIR", options.cache_dir, parse_text);
  visit("specialize", "KILN_SPECIALIZE", options.specialize, parse_specialize);
  visit("log", "KILN_LOG", options.log_level, parse_level);
}

std::optional<fs::path> default_cache_dir() {
  // The XDG specification has a relative path ignored.
  if (const fs::path xdg = environment("XDG_CACHE_HOME"); xdg.is_absolute()) return xdg / "kiln";
  if (const fs::path home = environment("HOME"); home.is_absolute())
    return home / ".cache" / "kiln";
  return std::nullopt;
}

}  // namespace

std::string_view name_of(Specialize mode) {
  return mode_names().at(static_cast<std::size_t>(mode));
}

Specialize parse_specialize(std::string_view name) {
  return parse_choice<Specialize>("mode", name, mode_names());
}

void Options::set(std::string_view name, std::string_view value) {
  std::vector<std::string_view> names;
  for_each_option(*this, [&](std::string_view option, const char*, auto& field, auto parse) {
    if (option == name) field = parse(value);
    names.push_back(option);
  });
  if (std::ranges::count(names, name) == 0) reject_unknown("option", name, names);
}

Options resolve(Options options) {
  for_each_option(options, [](std::string_view, const char* variable, auto& field, auto parse) {
    const std::string text = environment(variable);
    if (!field && !text.empty()) at_place(variable, [&] { field = parse(text); });
  });
  if (!options.device) options.device = "auto";
  if (!options.cache_dir) options.cache_dir = default_cache_dir();
  if (!options.specialize) options.specialize = Specialize::automatic;
  return options;
}

}  // namespace kiln
