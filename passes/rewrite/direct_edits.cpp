#include "passes/rewrite/direct_edits.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "ir/binding.h"
#include "ir/shapes/inference.h"
#include "passes/rewrite/rewriter.h"

namespace tensoropt {
namespace {

// A subgraph's first inputs are what its node passes; only those after them can be mere initializers.
void unlist_initializers(Graph& graph) {
  const Node* parent = graph.parent();
  const size_t passed = parent == nullptr || parent->op == Op::If ? 0 : parent->inputs().size();
  std::unordered_set<const Value*> unlisted;
  for (size_t i = passed; i < graph.inputs().size(); ++i) {
    Value& input = *graph.inputs()[i];
    if (!input.data || (parent == nullptr && input.is_overridable)) continue;
    input.is_overridable = false;
    unlisted.insert(&input);
  }
  graph.remove_inputs_if([&](const Value& input) { return unlisted.contains(&input); });
}

}  // namespace

void raise_ir_version(Model& model, int64_t version) {
  if (model.ir_version < 4 && version >= 4) for_each_graph(model.graph, unlist_initializers);
  model.ir_version = std::max(model.ir_version, version);
}

Value& add_constant(Model& model, Node& user, TensorPtr tensor) {
  return Builder(model, user).constant(std::move(tensor));
}

void erase_unused(Values values) {
  std::unordered_map<Graph*, std::unordered_set<const Value*>> initializers;
  const auto is_used = [](const Value* value) { return value != nullptr && value->is_used(); };
  while (!values.empty()) {
    Value* value = values.back();
    values.pop_back();
    if (value == nullptr || value->is_used()) continue;
    Node* node = value->producer();
    if (node == nullptr) {
      if (value->constant() != nullptr) initializers[&value->graph()].insert(value);
    } else if (!node->is_erased() && is_removable(*node) && std::ranges::none_of(node->outputs(), is_used)) {
      for_each_dependency(*node, [&](Value& operand) { values.push_back(&operand); });
      node->graph().erase_node(*node);
    }
  }
  // NOLINTNEXTLINE(bugprone-nondeterministic-pointer-iteration-order): each graph is edited on its own
  for (const auto& [graph, unused] : initializers) {
    const auto is_unused = [&unused](const Value& value) { return unused.contains(&value); };
    graph->remove_inputs_if(is_unused);
    graph->remove_initializers_if(is_unused);
  }
}

}  // namespace tensoropt
