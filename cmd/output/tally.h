// Long lists in a few words. Nothing here is escaped yet.
#pragma once

#include <string>
#include <vector>

namespace tensoropt {

// "1 node", "2 nodes"
std::string counted(size_t count, std::string_view noun);

// "a, b, c and 4 more"
std::string first_few(const std::vector<std::string>& items, size_t most = 3);

// "12 Erf, 3 Shape": how often each occurs, the commonest first.
std::string tally(const std::vector<std::string>& items, size_t most = 8);

// The start of a long text, and "...".
std::string clipped(std::string_view text, size_t most = 100);

// "1,234,567"
std::string with_separators(int64_t number);

}  // namespace tensoropt
