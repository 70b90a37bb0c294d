// The invariants of a well-formed graph: order, scoping and names.
#pragma once

#include "ir/model.h"

namespace tensoropt {

// Reorders as little as it can. Throws InputError on a cycle.
void sort_topologically(Graph& graph);

// Names new values, and renames those that clash or shadow. The interface keeps its names.
void assign_names(Model& model);

// Throws InternalError if a use list, the order or the scoping is broken.
void verify_structure(Model& model);

}  // namespace tensoropt
