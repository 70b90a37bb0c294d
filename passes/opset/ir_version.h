// Which IR version a model needs, and changing it.
#pragma once

#include <optional>
#include <string>

#include "ir/model.h"
#include "passes/target/finding.h"

namespace tensoropt {

// That of the ONNX release which brought the opset; 3 for a domain that ONNX does not define.
int64_t ir_version_of_opset(std::string_view domain, int64_t opset);
// Lowers it as far as the model's opsets and contents allow. Types must be inferred.
void lower_ir_version(Model& model);
// Returns a blocking finding, and changes nothing, if the model holds what that version lacks.
std::optional<Finding> set_ir_version(Model& model, int64_t version);

}  // namespace tensoropt
