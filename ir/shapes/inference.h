// Symbolic shape inference. It states only what holds on every input that the model accepts.
#pragma once

#include <string>
#include <vector>

#include "ir/model.h"

namespace tensoropt {

struct InferenceOptions {
  // Conditions on the input dims, such as "seq >= 1".
  std::vector<std::string> assumptions;
  // Throw ShapeError for a node of the main graph that can never run, rather than marking it.
  bool strict = false;
  // Stop at the inputs, so that nothing is learned from the nodes.
  bool inputs_only = false;
};

// Gives every value its type, starting afresh: the model gets a new pool of symbols.
void infer_shapes(Model& model, const InferenceOptions& options = {});

// Infers one node again after its operands changed. Returns whether an output's type did.
bool infer_node(Model& model, Node& node);

// The type of a constant, with its elements if it is a small integer or boolean one.
Type constant_type(const Tensor& tensor);

// Whether nothing is known of the operator, so that the file's value_info stands in for its results.
bool is_opaque(const Node& node);

}  // namespace tensoropt
