#include "passes/opset/step.h"

#include <algorithm>

namespace tensoropt {

void Step::replace(Values results) {
  results_ = std::move(results);
  results_.resize(node.outputs().size());
}

void keep_first_inputs(Node& node, size_t count) {
  Values inputs = node.inputs();
  inputs.resize(std::min(count, inputs.size()));
  node.set_inputs(inputs);
}

std::vector<Node*> nodes_of(Graph& graph) {
  std::vector<Node*> nodes;
  for (Node& node : graph.nodes()) nodes.push_back(&node);
  return nodes;
}

}  // namespace tensoropt
