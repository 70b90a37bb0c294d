// Walks one node along the versions of its operator.
#pragma once

#include "passes/rewrite/builder.h"
#include "passes/rewrite/spelling.h"

namespace tensoropt {

// For Spellings::adapt.
Spelled adapt_node(Node& node, Builder& builder, int64_t opset);

}  // namespace tensoropt
