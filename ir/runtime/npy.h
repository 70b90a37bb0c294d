// One NumPy array.
#pragma once

#include <string_view>

#include "ir/tensor.h"

namespace tensoropt {

// Throws InputError.
Tensor parse_npy(std::string_view bytes);

}  // namespace tensoropt
