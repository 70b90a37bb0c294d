#include "cmd/output/console.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/ansicolor_sink.h>

#include <array>
#include <cstdlib>

#include "cmd/output/escape.h"
#include "cmd/output/progress_bar.h"
#include "support/errors.h"
#include "support/file.h"

namespace tensoropt {
namespace {

Verbosity current_verbosity = Verbosity::kNormal;
int result_descriptor = kStandardOutput;
std::function<void(LogLevel, std::string_view)> log_sink;

bool takes_colour(int descriptor) {
  const char* refused = std::getenv("NO_COLOR");
  return is_terminal(descriptor) && (refused == nullptr || *refused == '\0');
}

spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    const auto mode = takes_colour(kStandardError) ? spdlog::color_mode::always : spdlog::color_mode::never;
    spdlog::logger made("tensoropt", std::make_shared<spdlog::sinks::ansicolor_stderr_sink_mt>(mode));
    made.set_pattern("%n: %^%l%$: %v");
    made.set_level(spdlog::level::debug);
    return made;
  }();
  return instance;
}

}  // namespace

void set_verbosity(Verbosity verbosity) { current_verbosity = verbosity; }

Verbosity verbosity() { return current_verbosity; }

void divert_log(std::function<void(LogLevel, std::string_view)> sink) { log_sink = std::move(sink); }

void log_at(LogLevel level, std::string_view message) {
  constexpr std::array kLevels{spdlog::level::info, spdlog::level::warn, spdlog::level::err};
  if (log_sink) return log_sink(level, message);
  erase_progress();
  logger().log(kLevels[static_cast<size_t>(level)], without_log_commands(message));
}

void log_error(std::string_view message) { log_at(LogLevel::kError, message); }

void log_warning(std::string_view message) {
  if (current_verbosity != Verbosity::kQuiet) log_at(LogLevel::kWarning, message);
}

void log_detail(std::string_view message) {
  if (current_verbosity == Verbosity::kVerbose) log_at(LogLevel::kDetail, message);
}

void log_warnings(const std::vector<std::string>& messages) {
  for (const std::string& message : messages) log_warning(message);
}

void print_result(std::string_view text) {
  erase_progress();
  try {
    write_all(result_descriptor, text, "standard output");
  } catch (const InputError&) {
    if (has_lost_its_reader(result_descriptor)) throw ReaderLeft();
    throw;
  }
}

void send_results_to_standard_error() { result_descriptor = kStandardError; }

bool results_take_colour() { return takes_colour(result_descriptor); }

}  // namespace tensoropt
