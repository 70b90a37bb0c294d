// Decides what each node means: a standard operator, a call of a local function, or something to leave alone.
#pragma once

#include <string>

#include "ir/model.h"

namespace tensoropt {

// Binds every node, and warns of those that break their schema.
void bind_operators(Model& model);

// Sets the node's op and schema for `opsets`. Returns how it breaks that schema, or "".
std::string bind_operator(Node& node, const Opsets& opsets);

// How the element types that inference found break the node's schema, or "".
std::string type_violation(const Node& node);

}  // namespace tensoropt
