#include "passes/interface/prune.h"

#include <algorithm>
#include <ranges>

namespace tensoropt {
namespace {

bool is_needed(const Model& model, const Value* value) {
  return value != nullptr && (!value->uses().empty() || (value->is_pinned && model.has_training_graphs));
}

bool is_unwanted(const Model& model, const Value& source) {
  const bool is_annotated_weight = source.is_pinned && source.data;
  return !is_needed(model, &source) && !is_annotated_weight;
}

}  // namespace

void prune_to_outputs(Model& model) {
  std::vector<Node*> nodes;
  for (Node& node : model.graph.nodes()) nodes.push_back(&node);
  for (Node* node : std::views::reverse(nodes)) {
    if (std::ranges::none_of(node->outputs(), [&](const Value* value) { return is_needed(model, value); }))
      model.graph.erase_node(*node);
  }
  drop_unused_inputs(model);
  model.graph.remove_initializers_if([&](const Value& value) { return is_unwanted(model, value); });
}

void drop_unused_inputs(Model& model) {
  model.graph.remove_initializers_if([&](const Value& value) { return value.is_input && is_unwanted(model, value); });
  model.graph.remove_inputs_if([&](const Value& value) { return is_unwanted(model, value); });
}

}  // namespace tensoropt
