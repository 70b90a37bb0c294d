// NumPy stores an array of Python strings as a pickle.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tensoropt {

// The items of the array, in order. The pickle is only scanned: nothing that it names is run. Throws InputError.
std::vector<std::string> pickled_strings(std::string_view pickle);

}  // namespace tensoropt
