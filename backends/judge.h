// Whether a real backend gets a model right.
#pragma once

#include <string>
#include <vector>

#include "backends/backend.h"

namespace tensoropt {

// Runs the model there, and says how it fails or how its results differ from `wanted`; empty if it is right.
// Some backends return every type as float, and have no arrays under rank 2. Neither is held against them.
std::string judge(Backend& backend, const Model& model, const std::string& path, const Feed& inputs,
                  const std::vector<RunValue>& wanted);

}  // namespace tensoropt
