// The work in an operator's convolutions and matrix products. Biases, activations and other elementwise work are none.
#pragma once

#include "ir/graph.h"

namespace tensoropt {

// The factors of the node's multiply-adds, unknown where a shape is; nothing for an operator that has none.
std::optional<Shape> multiply_adds(const Node& node);

}  // namespace tensoropt
