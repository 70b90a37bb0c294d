// For each operator, the form that computes the same on [1] where it had rank 0.
#pragma once

#include "passes/rewrite/rewriter.h"

namespace tensoropt {

// A scalar as [1], and a one-element tensor as a scalar. Each undoes the other where it can, and adds no node then.
Value& raise_scalar(Builder& builder, Value& scalar, WrapStyle style);
Value& lower_to_scalar(Builder& builder, Value& value, WrapStyle style);

// Emits the node anew so that none of its data has rank 0, and gives values that stand for its outputs.
// Empty if the operator has no such form.
Values emit_without_scalars(const Node& node, Builder& builder);

// A reshape from a scalar to a higher rank, or the reverse.
bool is_scalar_wrap(const Node& node);
// One that the target refuses, or would rather see pushed out to the model's inputs and outputs.
bool is_unwanted_wrap(const Node* node, const Builder& builder);

}  // namespace tensoropt
