// Variations of a failing specimen, each of which differs in one thing about one node.
#pragma once

#include "backends/diagnose/conditions.h"
#include "backends/diagnose/lab.h"

namespace tensoropt::diagnosis {

// In its attributes, constants, types, ranks, broadcasts and opset; and the operator's plainest use.
// All run in ONNX Runtime. None has run on the backend.
std::vector<Example> mutants_of(const Example& origin, Lab& lab);

}  // namespace tensoropt::diagnosis
