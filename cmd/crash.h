#pragma once

#include <array>
#include <csignal>
#include <string>
#include <string_view>

namespace tensoropt {

// Those that ask the program to end, which it does after removing unfinished files.
inline constexpr std::array kEndingSignals{SIGINT, SIGTERM, SIGHUP};

// From now on a crash removes unfinished files, asks for a report, and exits with kExitBug.
void report_crashes();

// The cause, and what a bug report needs.
std::string bug_report(std::string_view cause);

}  // namespace tensoropt
