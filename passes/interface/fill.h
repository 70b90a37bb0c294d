// --bind with one value, for an input whose sizes only a run gives.
#pragma once

#include "ir/model.h"

namespace tensoropt {

// A dynamic dim of the input that the other inputs do not give; null if they give them all.
const DeclaredDim* dim_only_in(const Model& model, const Value& input);

// Replaces the input by the scalar, expanded to the sizes that the other inputs give.
void fill_input(Model& model, Value& input, Tensor scalar);

}  // namespace tensoropt
