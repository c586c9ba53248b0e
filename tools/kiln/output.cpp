#include "output.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstring>
#include <iostream>
#include <nlohmann/json.hpp>

#include "progress_bar.h"

namespace kiln::tool {
namespace {

std::string text_of(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

bool is_figure(const std::string& cell) {
  return !cell.empty() && std::isdigit(static_cast<unsigned char>(cell[0])) != 0;
}

}  // namespace

void print(std::string_view line) {
  terminal::erase_bar();
  if (!(std::cout << line << std::endl)) {
    throw Error(ErrorKind::io,
                fmt::format("cannot write to standard output: {}", std::strerror(errno)));
  }
}

void print_json(const Json& value) { print(text_of(value)); }

void print_table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const bool right = std::all_of(rows.begin() + 1, rows.end(), [&](const auto& each) {
        return i < each.size() && is_figure(each[i]);
      });
      line += right && rows.size() > 1 ? fmt::format("{:>{}}  ", row[i], widths[i])
                                       : fmt::format("{:{}}  ", row[i], widths[i]);
    }
    print(line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

void show_progress(std::string_view what, std::size_t done, std::size_t total) {
  done < total ? terminal::draw_bar(what, done, total) : terminal::erase_bar();
}

std::string format_bytes(double bytes) {
  for (const char* unit : {"B", "KiB", "MiB"}) {
    if (bytes < 1024) return fmt::format("{:.4g} {}", bytes, unit);
    bytes /= 1024;
  }
  return fmt::format("{:.1f} GiB", bytes);
}

int complain(const Error& error) {
  terminal::erase_bar();
  std::cerr << "kiln: " << error.what() << '\n';
  return error.kind() == ErrorKind::invalid_argument || error.kind() == ErrorKind::limit ? 2 : 1;
}

int report_failure(const Error& error) {
  terminal::erase_bar();
  // Not through print(): the failure may be that of standard output.
  std::cout << text_of({{"error", {{"kind", name_of(error.kind())}, {"message", error.what()}}}})
            << std::endl;
  return complain(error);
}

}  // namespace kiln::tool
