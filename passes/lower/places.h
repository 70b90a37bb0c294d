// Where indices point in the flattened data.
#pragma once

#include "passes/lower/formulas.h"

namespace tensoropt {

// For GatherElements and ScatterElements: an element's place, in the shape of the indices.
Value& element_places(Builder& b, Value& data, Value& indices, size_t axis);
// For GatherND and ScatterND: a slice's place, in the shape of the indices without their last axis.
Value& slice_places(Builder& b, Value& data, Value& indices, size_t batch_axes);

}  // namespace tensoropt
