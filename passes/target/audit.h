// All that a target refuses in a model as it stands, its opset included.
#pragma once

#include <vector>

#include "passes/target/finding.h"

namespace tensoropt {

struct Complaint {
  const Node* node;  // null for the opset, and for a graph input or output
  Finding finding;
};

// The one answer to whether a model is legal. Shapes must be inferred.
std::vector<Complaint> audit(Model& model, const Legality& legality);
// The same without the nodes, so that it outlives the model.
std::vector<Finding> findings(Model& model, const Legality& legality);
// The nodes of which the profile says too little, each as a finding of the kind "unjudged".
std::vector<Finding> unjudged_nodes(Model& model, const Legality& legality);

// Whether the node stretches an operand, or may: by Expand, by NumPy's rules or by the broadcast attribute.
bool stretches_an_operand(const Node& node);

}  // namespace tensoropt
