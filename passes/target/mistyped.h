// Element types that do not fit together, which no backend can run.
#pragma once

#include <vector>

#include "passes/target/audit.h"

namespace tensoropt {

// Shapes must be inferred.
std::vector<Complaint> mistyped_nodes(Model& model);

}  // namespace tensoropt
