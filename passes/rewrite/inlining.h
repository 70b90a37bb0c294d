// Putting a subgraph's nodes in the place of the node that holds it.
#pragma once

#include <optional>
#include <vector>

#include "passes/rewrite/builder.h"

namespace tensoropt {

struct InlinedGraph {
  std::vector<Node*> nodes;
  Values outputs;
};

// The copies are not yet inferred.
InlinedGraph copy_in_front(const Graph& graph, const Values& inputs, Node& next, Builder& builder);

// Whether the node can go, and its subgraphs' nodes can stand in its place.
bool can_dissolve(const Node& node);
bool can_inline(const Graph& graph);
// Whether a Loop's body always asks for another trip.
bool never_breaks(const Graph& body);
// Of a value with one element.
std::optional<int64_t> known_number(const Value* value);

}  // namespace tensoropt
