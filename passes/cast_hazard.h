// ONNX Runtime, even with its optimizations off, drops a Cast that feeds a Cast to bool, so that 0.5 -> int -> bool
// comes out true. No rewrite may put two such Casts side by side.
#pragma once

#include <utility>
#include <vector>

#include "ir/graph.h"

namespace tensoropt {

bool joins_hazardous_casts(const std::vector<Node*>& inserted,
                           const std::vector<std::pair<Value*, Value*>>& replacements);

}  // namespace tensoropt
