// What needs ONNX's own operator registry, which is slow to fill and so is only a fallback.
#pragma once

#include <vector>

#include "ir/model.h"

namespace tensoropt {

// The output types that ONNX's inference gives for this one node. Empty if it has none to give.
std::vector<Type> infer_by_schema(const Node& node, const std::vector<const Type*>& inputs);

// The standard's definition of the node in simpler operators of `opset`, as the only function of a model; or null.
std::unique_ptr<Model> standard_expansion(const Node& node, int64_t opset);

}  // namespace tensoropt
