// What Resize and GridSample share.
#pragma once

#include "passes/lower/formulas.h"

namespace tensoropt {

// The weight of a sample at this distance: a triangle, or Keys' cubic with the coefficient `a`.
Value& linear_weight(Builder& b, Value& distance);
Value& cubic_weight(Builder& b, Value& distance, double a);

}  // namespace tensoropt
