// The Broadcast operator: a model-local function over Expand, for compilers that match on the name.
#pragma once

#include "ir/model.h"

namespace tensoropt {

// Turns each Expand that only adds fixed dims on the left into a call. Returns whether there was one.
bool write_named_broadcasts(Model& model);

// Turns the calls back into Expand, and removes the function.
void read_named_broadcasts(Model& model);

}  // namespace tensoropt
