// What another opset, or frozen initializers, would let fuse.
#pragma once

#include <string>
#include <vector>

#include "ir/model.h"
#include "passes/rewrite/statistics.h"

namespace tensoropt {

// The oldest opset, up to `most`, with all of the missed fusions that it can have; or else the model's own. It stops
// short of one at which ONNX Runtime would lose a kernel that the model needs.
int64_t opset_worth_raising_to(Model& model, const Statistics& statistics, int64_t most);

// A sentence for each flag that would gain something, and for what the fused attentions assume.
std::vector<std::string> hints_for(Model& model, const Statistics& statistics);

}  // namespace tensoropt
