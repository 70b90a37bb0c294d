// What is said when tensoropt itself is at fault.
#pragma once

#include <string>
#include <string_view>

namespace tensoropt {

// The cause, and what a bug report needs.
std::string bug_report(std::string_view cause);

}  // namespace tensoropt
