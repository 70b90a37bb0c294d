// Removes what an edit of the interface has left without a use.
#pragma once

#include "ir/model.h"

namespace tensoropt {

// The nodes, weights and inputs that no output needs. Unlike the removal of dead code, this spares no operator.
void prune_to_outputs(Model& model);

// The inputs that nothing reads, with their defaults.
void drop_unused_inputs(Model& model);

}  // namespace tensoropt
