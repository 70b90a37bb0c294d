// Constants in another element type. Large ones stream: they are read and converted part by part, when needed.
#pragma once

#include "ir/tensor.h"

namespace tensoropt {

// Both types are of is_number. Floats round to nearest, and whole numbers must fit.
Tensor converted(const Tensor& tensor, ElemType to);

// Of the finite elements of a float tensor; 0 if there are none.
double largest_magnitude(const Tensor& tensor);

}  // namespace tensoropt
