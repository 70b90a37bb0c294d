// A runtime has kernels for some versions of an operator only, so a valid conversion can give a model that does not
// load.
#pragma once

#include <set>
#include <string>

#include "ir/model.h"

namespace tensoropt {

// The operators of the nodes that ONNX Runtime has no kernel for. Types must be inferred.
std::set<std::string> operators_without_kernel(Model& model);
// Warns of those that had none to miss before the model was converted.
void warn_of_missing_kernels(Model& model, const std::set<std::string>& missing_before);

}  // namespace tensoropt
