#include "progress_bar.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <string>

namespace kiln::terminal {
namespace {

/// Work that takes less shows no bar.
constexpr double patience_seconds = 1;
constexpr std::size_t widest_bar = 30;
constexpr std::size_t usual_columns = 80;
constexpr std::string_view clear_line = "\r\x1b[K";

std::atomic<bool> is_drawn = false;

/// In one piece, so that threads need no lock.
void show(std::string_view text) {
  [[maybe_unused]] const ssize_t written = ::write(STDERR_FILENO, text.data(), text.size());
}

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool is_wanted() {
  return ::isatty(STDERR_FILENO) != 0 && variable("TERM") != "dumb" &&
         variable("KILN_PROGRESS") != "0";
}

bool is_in_background() {
  const pid_t foreground = ::tcgetpgrp(STDERR_FILENO);
  return foreground > 0 && foreground != ::getpgrp();
}

std::size_t columns() {
  winsize size{};
  ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
  return size.ws_col > 0 ? size.ws_col : usual_columns;
}

void print_log(LogLevel level, std::string_view message) {
  constexpr std::array names = {"debug", "info", "warning", "error"};
  // The bar may have been drawn again since it was erased.
  show(std::string(is_drawn ? clear_line : "") +
       "kiln: " + names.at(static_cast<std::size_t>(level)) + ": " + std::string(message) + "\n");
}

}  // namespace

void draw_bar(std::string_view what, std::size_t done, std::size_t total) {
  if (!is_wanted() || is_in_background()) return;
  // A line that wrapped could not be erased.
  const std::size_t room = columns() - 1;
  const std::size_t width = std::min(widest_bar, room / 3);
  std::string bar(width * done / total, '#');
  bar.resize(width, ' ');
  std::string line = "kiln: [" + bar + "] " + std::to_string(done) + "/" + std::to_string(total);
  line.append(" ").append(what);
  is_drawn = true;
  // The cursor waits at the start, so that the program's own output goes over the bar.
  show(std::string(clear_line) + line.substr(0, room) + "\r");
}

void erase_bar() {
  if (is_drawn.exchange(false)) show(clear_line);
}

void report_to_bar(Options& options) {
  if (!is_wanted()) return;
  options.progress = [next = std::move(options.progress)](const Progress& progress) {
    if (progress.seconds >= patience_seconds && progress.has_ended) {
      erase_bar();
    } else if (progress.seconds >= patience_seconds) {
      const std::string seconds = std::to_string(static_cast<int>(progress.seconds));
      draw_bar(std::string(progress.what) + ", " + seconds + " s", progress.done, progress.total);
    }
    if (next) next(progress);
  };
  // A callback would turn on a log that is off.
  if (!options.log && !options.log_level && variable("KILN_LOG").empty()) return;
  options.log = [next = options.log ? std::move(options.log) : print_log](
                    LogLevel level, std::string_view message) {
    erase_bar();
    next(level, message);
  };
}

}  // namespace kiln::terminal
