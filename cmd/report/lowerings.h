#pragma once

#include <string>
#include <vector>

namespace tensoropt {

// The table of lowerings in one of the report's formats: all rows, or those of the operators named.
std::string lowerings_report(const std::vector<std::string>& wanted, const std::string& format);

}  // namespace tensoropt
