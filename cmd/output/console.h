// Results go to standard output; logs go to standard error.
#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "support/terminal.h"

namespace tensoropt {

enum class Verbosity : uint8_t { kQuiet, kNormal, kVerbose };
void set_verbosity(Verbosity verbosity);
Verbosity verbosity();

enum class LogLevel : uint8_t { kDetail, kWarning, kError };
// For a child process, whose parent does the printing.
void divert_log(std::function<void(LogLevel, std::string_view)> sink);

// Names from a model must already have gone through quote() or printable().
void log_at(LogLevel level, std::string_view message);
void log_error(std::string_view message);
void log_warning(std::string_view message);
void log_detail(std::string_view message);
void log_warnings(const std::vector<std::string>& messages);

// The pipe for results was closed, as by `head`, which is worth no message.
struct ReaderLeft : std::exception {};
// Throws ReaderLeft, or InputError if it cannot be written for another reason.
void print_result(std::string_view text);
// For when standard output carries a model.
void send_results_to_standard_error();
// Results go to a terminal, and NO_COLOR is not set.
bool results_take_colour();

}  // namespace tensoropt
