// Converts a model between opsets of the default domain, and between broadcasting by flag and NumPy's.
#pragma once

#include "ir/model.h"
#include "passes/rewrite/options.h"
#include "passes/rewrite/statistics.h"
#include "passes/target/audit.h"
#include "passes/target/finding.h"

namespace tensoropt {

// The model's own opset, unless --opset, --broadcast or the target needs another. Throws InputError.
int64_t choose_opset(int64_t current, const Options& options, const Profile& profile);

// Shapes must be inferred before, and again after. If some nodes have no form in that opset, returns a blocking
// finding for each, and leaves a model that is still right at its old opset.
std::vector<Finding> convert_opset(Model& model, int64_t opset, const Options& options = {},
                                   Statistics* statistics = nullptr);

}  // namespace tensoropt
