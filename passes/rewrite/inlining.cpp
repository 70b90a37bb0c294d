#include "passes/rewrite/inlining.h"

#include <algorithm>

#include "ir/clone.h"
#include "ir/node_queries.h"
#include "passes/rewrite/rewriter.h"

namespace tensoropt {

std::optional<int64_t> known_number(const Value* value) {
  const auto values = value != nullptr ? known_ints(*value) : std::nullopt;
  return values && values->size() == 1 ? std::optional(values->front()) : std::nullopt;
}

bool can_dissolve(const Node& node) {
  bool can =
      std::ranges::none_of(node.outputs(), [](const Value* output) { return output != nullptr && output->is_pinned; });
  for (const auto& subgraph : node.subgraphs) {
    for_each_graph(*subgraph, [&](Graph& graph) {
      for_each_value(graph, [&](const Value& value) { can &= !value.is_pinned && !value.is_overridable; });
    });
    for_each_node(*subgraph, [&](const Node& inner) { can &= !inner.is_kept; });
  }
  return can;
}

bool can_inline(const Graph& graph) {
  return std::ranges::all_of(graph.initializers(), [](const Value* value) { return value->constant() != nullptr; }) &&
         std::ranges::none_of(graph.nodes(), &Node::cannot_run);
}

bool never_breaks(const Graph& body) {
  const Value* again = &body.output(0);
  while (const Node* copy = producer_if(*again, Op::Identity)) again = &copy->input(0);
  return again == body.inputs()[1] || known_number(again) == 1;
}

InlinedGraph copy_in_front(const Graph& graph, const Values& inputs, Node& next, Builder& builder) {
  Cloner cloner;
  for (size_t i = 0; i < inputs.size(); ++i) cloner.map(*graph.inputs()[i], inputs[i]);
  for (Value* initializer : graph.initializers()) {
    if (!initializer->is_used()) continue;
    Value& copy = builder.constant(initializer->data);
    copy.name = initializer->name;
    cloner.map(*initializer, &copy);
  }
  InlinedGraph copy;
  for (const Node& node : graph.nodes()) copy.nodes.push_back(&cloner.clone_node(node, next.graph(), &next));
  for (Value* output : graph.outputs()) copy.outputs.push_back(cloner.mapped(output));
  return copy;
}

}  // namespace tensoropt
