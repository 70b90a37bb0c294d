#pragma once

#include "passes/pipeline.h"
#include "passes/rewrite/driver.h"

namespace tensoropt {

// For each Expand, and each reshape to or from a scalar: why the rules left it. The model must have settled.
std::vector<Result::Explanation> explain_what_stayed(Model& model, Driver& simplifier);

}  // namespace tensoropt
