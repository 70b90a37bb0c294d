#pragma once

#include <optional>
#include <unordered_map>

#include "ir/graph.h"
#include "ir/runtime/session.h"

namespace tensoropt {

// Computes single nodes in ONNX Runtime. Nodes of one operator, attributes and types share a session.
class Evaluator {
 public:
  // One operand and one result for each of the node's, null where it omits them. Nothing if it cannot be evaluated.
  std::optional<std::vector<TensorPtr>> evaluate(const Node& node, const std::vector<TensorPtr>& operands,
                                                 int64_t opset);

  // Holds a new constant in memory, or in a temporary file once there are many.
  TensorPtr keep(Tensor tensor);

 private:
  std::unordered_map<std::string, std::optional<Session>> sessions_;
  uint64_t bytes_in_memory_ = 0;
};

// Whether the runtime has no kernel for the node's operator, version and types. False where the types are not known.
bool lacks_kernel(const Node& node, int64_t opset);

}  // namespace tensoropt
