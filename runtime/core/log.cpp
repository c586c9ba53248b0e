#include "runtime/core/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <algorithm>
#include <array>
#include <mutex>

namespace kiln {
namespace {

// Indexed by LogLevel.
constexpr std::array levels = {spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                               spdlog::level::err, spdlog::level::off};

class CallbackSink final : public spdlog::sinks::base_sink<std::mutex> {
 public:
  explicit CallbackSink(decltype(Options::log) callback) : callback_(std::move(callback)) {}

 private:
  void sink_it_(const spdlog::details::log_msg& message) override {
    const auto level =
        static_cast<LogLevel>(std::ranges::find(levels, message.level) - levels.begin());
    callback_(level, {message.payload.data(), message.payload.size()});
  }
  void flush_() override {}

  decltype(Options::log) callback_;
};

}  // namespace

Log::Log(const Options& options) {
  spdlog::sink_ptr sink = std::make_shared<spdlog::sinks::stderr_sink_mt>();
  if (options.log) sink = std::make_shared<CallbackSink>(options.log);
  logger_ = std::make_shared<spdlog::logger>("kiln", std::move(sink));
  logger_->set_pattern("kiln: %l: %v");
  const LogLevel level =
      options.log_level.value_or(options.log ? LogLevel::warning : LogLevel::off);
  logger_->set_level(levels.at(static_cast<std::size_t>(level)));
}

void Log::debug(std::string_view message) const { logger_->debug(message); }
void Log::info(std::string_view message) const { logger_->info(message); }
void Log::warn(std::string_view message) const { logger_->warn(message); }

}  // namespace kiln
