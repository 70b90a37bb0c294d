#pragma once

#include "ir/model.h"

namespace tensoropt {

// For a model whose results in ONNX Runtime another backend is held to. On some processors the runtime's products of
// uint8 and int8 saturate, so those are spelled in wider types.
void make_exact_in_runtime(Model& model);

}  // namespace tensoropt
