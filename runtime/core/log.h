#pragma once

#include <kiln/options.h>

#include <memory>
#include <string_view>

namespace spdlog {
class logger;
}

namespace kiln {

/// A Runtime's own logger. It is not registered with spdlog, whose state belongs to the program.
class Log {
 public:
  explicit Log(const Options& options);

  void debug(std::string_view message) const;
  void info(std::string_view message) const;
  void warn(std::string_view message) const;

 private:
  std::shared_ptr<spdlog::logger> logger_;
};

}  // namespace kiln
