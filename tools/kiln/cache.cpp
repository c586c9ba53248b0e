#include <kiln/cache.h>
#include <spdlog/fmt/chrono.h>

#include <nlohmann/json.hpp>

#include "commands.h"
#include "output.h"

namespace kiln::tool {
namespace {

std::string in_words(const CacheUsage& usage) {
  return fmt::format("{} entries, {}", usage.entries,
                     format_bytes(static_cast<double>(usage.bytes)));
}

int report_removed(const Invocation& given, const CacheUsage& removed) {
  given.json ? print_json({{"removed", removed.entries}, {"bytes", removed.bytes}})
             : print("removed " + in_words(removed));
  return 0;
}

}  // namespace

int cache_stats(const Invocation& given) {
  const DiskCache cache(given.options);
  const CacheUsage usage = cache.usage();
  if (given.json) {
    print_json({{"folder", cache.folder().string()},
                {"entries", usage.entries},
                {"bytes", usage.bytes},
                {"cap", cache.cap()}});
  } else {
    print(fmt::format("{}: {} of {}", cache.folder().string(), in_words(usage),
                      format_bytes(static_cast<double>(cache.cap()))));
  }
  return 0;
}

int cache_list(const Invocation& given) {
  Json report = Json::array();
  std::vector<std::vector<std::string>> rows = {{"KERNEL", "TARGET", "SIZE", "LAST USED"}};
  for (const CacheEntry& entry : DiskCache(given.options).entries()) {
    const std::string used = fmt::format("{:%FT%TZ}", fmt::gmtime(entry.last_used));
    report.push_back({{"kernel", entry.kernel},
                      {"target", entry.target},
                      {"bytes", entry.bytes},
                      {"last_used", used},
                      {"damaged", entry.damaged},
                      {"path", entry.path.string()}});
    rows.push_back({entry.damaged ? "(damaged)" : entry.kernel, entry.target,
                    format_bytes(static_cast<double>(entry.bytes)), used});
  }
  given.json ? print_json(report) : print_table(rows);
  return 0;
}

int cache_verify(const Invocation& given) {
  const std::vector<CacheEntry> entries = DiskCache(given.options).entries();
  std::vector<std::string> damaged;
  for (const CacheEntry& entry : entries) {
    if (entry.damaged) damaged.push_back(entry.path);
  }
  if (given.json) {
    print_json({{"entries", entries.size()}, {"damaged", damaged}});
  } else {
    for (const std::string& path : damaged) print("damaged: " + path);
    print(fmt::format("{} entries, {} damaged{}", entries.size(), damaged.size(),
                      damaged.empty() ? "" : "; kiln cache prune removes them"));
  }
  return damaged.empty() ? 0 : 1;
}

int cache_prune(const Invocation& given) {
  return report_removed(given, DiskCache(given.options).prune());
}

int cache_clear(const Invocation& given) {
  return report_removed(given, DiskCache(given.options).clear());
}

}  // namespace kiln::tool
