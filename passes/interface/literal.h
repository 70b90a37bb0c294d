#pragma once

#include "ir/declaration.h"
#include "ir/tensor.h"

namespace tensoropt {

// "0.01", "1,2,3" or "[[1,2],[3,4]]" as a tensor of that type. One value fills a fixed shape.
// Throws InputError if it does not fit the shape, or the element type cannot hold a value.
Tensor parse_literal(std::string_view text, const DeclaredType& type);

// Whether the text is neither a list nor in brackets.
bool is_one_value(std::string_view text);
// Such a text as a scalar. Throws InputError.
Tensor parse_element(std::string_view text, ElemType elem);

}  // namespace tensoropt
