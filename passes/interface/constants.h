// Inputs that become constants, and the reverse. All throw InputError.
#pragma once

#include "ir/model.h"

namespace tensoropt {

// "lr=0.01"
void bind_input(Model& model, std::string_view binding);
void expose_constant(Model& model, std::string_view name);
void freeze_initializers(Model& model);

}  // namespace tensoropt
