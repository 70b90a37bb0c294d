#pragma once

#include <string>
#include <string_view>

namespace tensoropt {

// From now on a crash removes unfinished files, asks for a report, and exits with kExitBug.
void report_crashes();

// The cause, and what a bug report needs.
std::string bug_report(std::string_view cause);

}  // namespace tensoropt
