// NumPy's .npz archives: stored or compressed, in either element order and byte order.
#pragma once

#include <string>

#include "ir/runtime/session.h"

namespace tensoropt {

// Both throw InputError.
Feed read_npz(const std::string& path);
Feed parse_npz(std::string_view bytes);

}  // namespace tensoropt
