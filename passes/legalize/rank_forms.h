// For each operator, the form that computes the same elements, in the same order, at another rank.
#pragma once

#include "passes/rewrite/rewriter.h"

namespace tensoropt {

// Emits the node anew at a rank within the bounds. Its outputs must then be reshaped to the old ones' shapes.
// Null if the operator has no such form, or these shapes do not allow it. The first output's shape must be known.
Node* emit_within_ranks(const Node& node, size_t min_rank, size_t max_rank, Builder& builder);

}  // namespace tensoropt
