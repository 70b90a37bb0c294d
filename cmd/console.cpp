#include "cmd/console.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/ansicolor_sink.h>
#include <unistd.h>

#include <cstdlib>

#include "ir/blob.h"

namespace tensoropt {
namespace {

Verbosity current_verbosity = Verbosity::kNormal;
int result_descriptor = STDOUT_FILENO;

bool takes_colour(int descriptor) {
  const char* refused = std::getenv("NO_COLOR");
  const char* terminal = std::getenv("TERM");
  return isatty(descriptor) == 1 && (refused == nullptr || *refused == '\0') &&
         (terminal == nullptr || std::string_view(terminal) != "dumb");
}

spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    const auto mode = takes_colour(STDERR_FILENO) ? spdlog::color_mode::always : spdlog::color_mode::never;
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

void log_error(std::string_view message) { logger().log(spdlog::level::err, message); }

void log_warning(std::string_view message) {
  if (current_verbosity != Verbosity::kQuiet) logger().log(spdlog::level::warn, message);
}

void log_detail(std::string_view message) {
  if (current_verbosity == Verbosity::kVerbose) logger().log(spdlog::level::info, message);
}

void log_warnings(const std::vector<std::string>& messages) {
  for (const std::string& message : messages) log_warning(message);
}

void print_result(std::string_view text) { write_all(result_descriptor, text, "standard output"); }

void send_results_to_standard_error() { result_descriptor = STDERR_FILENO; }

bool results_take_colour() { return takes_colour(result_descriptor); }

}  // namespace tensoropt
