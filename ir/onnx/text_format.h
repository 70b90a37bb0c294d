// ONNX's text syntax, through ONNX's own parser and printer. Both throw InputError.
#pragma once

#include <string>
#include <string_view>

#include "ir/model.h"

namespace tensoropt {

// The bytes of a ModelProto.
std::string text_to_binary(std::string_view text);

// Refuses a model whose meaning the text would change. The syntax has no place for the doc strings of nodes.
std::string model_to_text(Model& model);

}  // namespace tensoropt
