// Integer operators that ONNX Runtime computes in double, or compares by 32 bits.
#pragma once

#include <optional>
#include <vector>

#include "ir/graph.h"

namespace tensoropt {

bool is_integer_arithmetic(const Node& node, const std::vector<TensorPtr>& operands);
// Nothing if the operands do not broadcast, or the standard leaves an element undefined.
std::optional<Tensor> compute_integers(const Node& node, const std::vector<TensorPtr>& operands);

}  // namespace tensoropt
