#pragma once

#include "passes/opset/step.h"

namespace tensoropt {

// Adds to the draft what takes the node, but not its subgraphs, to `target`. Throws Refusal.
// Returns the node that now holds the subgraphs, which are still to be converted; or null.
// The lowerings that it takes are added to `used`.
Node* convert_node(Builder& builder, Node& node, int64_t target, std::vector<std::string_view>& used);
Node* convert_node(Model& model, Draft& draft, Node& node, int64_t target);

}  // namespace tensoropt
