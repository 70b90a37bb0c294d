#pragma once

#include "ir/model.h"
#include "ir/runtime/session.h"

namespace tensoropt {

// The arrays of an original model for one that was made from it: only those that it still takes, in its element types,
// and as [1] where it has lifted a scalar.
Feed fitted_feed(const Feed& feed, const Model& model);

// Numbers of another element type, in sequences too, get that of `wanted`.
RunValue in_types_of(const RunValue& wanted, RunValue value);

// Some backends return every type as float, and have no arrays under rank 2. Neither is held against them.
RunValue as_meant(const RunValue& wanted, RunValue value);

}  // namespace tensoropt
