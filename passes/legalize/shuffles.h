#pragma once

#include "passes/rewrite/rewriter.h"

namespace tensoropt {

// Reshape, Transpose, Reshape, through a rank at which the target takes none of them: the same shuffle in fewer axes.
// The rule's root is the last Reshape.
Outcome regroup_shuffle(Node& reshape, Rewriter& rewriter);

}  // namespace tensoropt
