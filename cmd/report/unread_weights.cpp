#include "cmd/report/unread_weights.h"

#include <algorithm>

#include "passes/rewrite/folding.h"

namespace tensoropt {
namespace {

bool is_large(const Value& value) { return value.data && value.data->byte_size() > kLargestWeightRead; }

// Only an initializer can be overridable.
void move_large_constants_to_initializers(Graph& graph) {
  std::vector<Node*> constants;
  for (Node& node : graph.nodes()) {
    if (node.op == Op::Constant && is_large(node.output()) && !node.output().is_output() && !node.output().is_pinned)
      constants.push_back(&node);
  }
  for (Node* node : constants) {
    Value& weight = graph.add_initializer(node->output().name);
    weight.data = node->output().data;
    weight.type = node->output().type;
    replace_all_uses(node->output(), weight);
    graph.erase_node(*node);
  }
}

}  // namespace

int64_t leave_large_weights_unread(Model& model) {
  move_large_constants_to_initializers(model.graph);
  int64_t count = 0;
  for_each_graph(model, [&](const Graph& graph) {
    for (Value* weight : graph.initializers()) {
      if (weight->is_overridable || !is_large(*weight)) continue;
      weight->is_overridable = true;
      ++count;
    }
  });
  return count;
}

std::unordered_set<const Value*> values_from_unread_weights(Model& model) {
  std::unordered_set<const Value*> values;
  for_each_graph(model, [&](const Graph& graph) {
    for (const Value* weight : graph.initializers()) {
      // From IR 4 on, an initializer that is an input was overridable before.
      if (is_large(*weight) && (!weight->is_input || model.ir_version < 4)) values.insert(weight);
    }
  });
  const auto is_unread = [&](const Value* input) { return values.contains(input); };
  const auto is_fixed = [&](const Value* input) {
    return input == nullptr || input->constant() != nullptr || is_unread(input);
  };
  for_each_node(model, [&](const Node& node) {
    if (std::ranges::none_of(node.inputs(), is_unread) || !std::ranges::all_of(node.inputs(), is_fixed) ||
        !is_foldable(node))
      return;
    for (const Value* output : node.outputs()) {
      if (output != nullptr) values.insert(output);
    }
  });
  return values;
}

}  // namespace tensoropt
