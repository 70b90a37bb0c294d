#pragma once

#include "ir/model.h"

namespace tensoropt {

// Makes these values, by name or pattern, the outputs, and removes the nodes and inputs that they do not need.
// Throws InputError.
void select_outputs(Model& model, const std::vector<std::string>& names);

}  // namespace tensoropt
