// The changes to a model's inputs and outputs that the user asks for. All throw InputError.
#pragma once

#include "ir/model.h"
#include "passes/rewrite/options.h"

namespace tensoropt {

void edit_interface(Model& model, const InterfaceEdits& edits);

// Marks nodes, by a name or a pattern for their own name or an output's, so that no rewrite touches them.
void keep_nodes(Model& model, const std::vector<std::string>& names);

}  // namespace tensoropt
