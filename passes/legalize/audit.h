// All that a target refuses in a model as it stands, its opset included.
#pragma once

#include <vector>

#include "passes/legalize/finding.h"

namespace tensoropt {

struct Complaint {
  const Node* node;  // null for the opset, and for a graph input or output
  Finding finding;
};

// Shapes must be inferred.
std::vector<Complaint> audit(Model& model, const Legality& legality);

// Whether the node stretches an operand, or may: by Expand, by NumPy's rules or by the broadcast attribute.
bool stretches_an_operand(const Node& node);

}  // namespace tensoropt
