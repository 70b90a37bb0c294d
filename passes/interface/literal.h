#pragma once

#include "ir/declaration.h"
#include "ir/tensor.h"

namespace tensoropt {

// "0.01", "1,2,3" or "[[1,2],[3,4]]" as a tensor of that type. One value fills a fixed shape.
// Throws InputError if it does not fit the shape, or the element type cannot hold a value.
Tensor parse_literal(std::string_view text, const DeclaredType& type);

}  // namespace tensoropt
