// For the steps that change what a model declares, its interface or its opset, and so work outside the rewriter.
#pragma once

#include "ir/model.h"

namespace tensoropt {

// Never lowers it. An initializer that was an input only because IR 3 demands it stops being one.
void raise_ir_version(Model& model, int64_t version);

// An initializer that `user` can read; in a function, a Constant node before it.
Value& add_constant(Model& model, Node& user, TensorPtr tensor);

// Removes those of the values that nothing uses, and then whatever only they needed.
void erase_unused(Values values);

}  // namespace tensoropt
