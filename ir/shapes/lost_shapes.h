// Where inference loses track of a shape, and why.
#pragma once

#include <string>

#include "ir/graph.h"

namespace tensoropt {

// Whether its rank is known and every dim is a number or an expression over the inputs' dims.
bool is_resolved(const Value& value);

// Why the value has a dim or a rank that its node's operands did not already leave open; empty if it has none.
std::string why_shape_is_lost(const Value& value);

}  // namespace tensoropt
