// The changes to a model's inputs and outputs that the user asks for. All throw InputError.
#pragma once

#include "ir/model.h"
#include "passes/rewrite/options.h"

namespace tensoropt {

void edit_interface(Model& model, const InterfaceEdits& edits);

// Marks nodes, named by their own name or by an output's, so that no rewrite touches them.
void keep_nodes(Model& model, const std::vector<std::string>& names);

}  // namespace tensoropt
