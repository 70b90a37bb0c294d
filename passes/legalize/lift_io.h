#pragma once

#include "passes/target/legality.h"

namespace tensoropt {

// Makes [1] each scalar graph input or output that the target refuses, or that is only wrapped at once.
// Adds their names to `lifted` and returns whether there were any. Shapes must be inferred again.
bool lift_interface(Model& model, const Legality& legality, std::vector<std::string>& lifted);

}  // namespace tensoropt
