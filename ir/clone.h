#pragma once

#include <unordered_map>

#include "ir/model.h"

namespace tensoropt {

// Copies nodes, with their subgraphs. An operand that was neither copied nor mapped is shared with the original.
class Cloner {
 public:
  // With a `call`, references to its function's attributes take their values, and the copies are bound to `opsets`.
  Cloner() = default;
  Cloner(const Node& call, const Opsets& opsets) : call_(&call), opsets_(&opsets) {}

  // `to` is null for an argument that the call omits.
  void map(const Value& from, Value* to) { values_[&from] = to; }
  Value* mapped(Value* value) const;

  Node& clone_node(const Node& node, Graph& into, Node* next);
  // Copies the initializers and nodes. The caller has mapped the inputs.
  std::vector<Node*> clone_body(const Graph& graph, Graph& into, Node* next);
  void clone_graph(const Graph& graph, Graph& into);

 private:
  void clone_attribute(Attribute attribute, const Node& owner, Node& copy);

  std::unordered_map<const Value*, Value*> values_;
  const Node* call_ = nullptr;
  const Opsets* opsets_ = nullptr;
};

}  // namespace tensoropt
