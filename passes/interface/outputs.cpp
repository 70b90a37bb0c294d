#include "passes/interface/outputs.h"

#include <algorithm>
#include <ranges>

#include "ir/shapes/inference.h"
#include "passes/interface/lookup.h"
#include "support/errors.h"
#include "support/text.h"

namespace tensoropt {
namespace {

// Each declaration stays with its value: after a custom operator it is all that is known.
void clear_outputs(Graph& graph) {
  while (!graph.outputs().empty()) {
    const size_t last = graph.outputs().size() - 1;
    Value& value = graph.output(last);
    if (!value.is_input) value.declared = std::make_shared<ValueInfo>(graph.output_infos[last]);
    graph.remove_output(last);
  }
}

// Unlike the removal of dead code, this spares no operator: the user has said what is wanted.
void prune(Model& model) {
  const auto is_needed = [&](const Value* value) {
    return value != nullptr && (!value->uses().empty() || (value->is_pinned && model.has_training_graphs));
  };
  std::vector<Node*> nodes;
  for (Node& node : model.graph.nodes()) nodes.push_back(&node);
  for (Node* node : std::views::reverse(nodes)) {
    if (std::ranges::none_of(node->outputs(), is_needed)) model.graph.erase_node(*node);
  }
  const auto is_unwanted = [&](const Value& value) {
    const bool is_annotated_weight = value.is_pinned && value.data;
    return !is_needed(&value) && !is_annotated_weight;
  };
  model.graph.remove_inputs_if(is_unwanted);
  model.graph.remove_initializers_if(is_unwanted);
}

// ONNX's checker wants a type and a rank.
bool suits_an_output(const std::optional<DeclaredType>& type) {
  return type && is_complete(*type) && (type->kind != TypeKind::kTensor || type->shape);
}

void declare_output(ValueInfo& info, const Value& value) {
  const DeclaredType derived = declare(value.type);
  if (suits_an_output(derived)) info.type = derived;
  if (suits_an_output(info.type)) return;
  throw InputError(cat("--outputs: the ", is_complete(derived) ? "rank" : "type", " of ", quote(value.name),
                       " is not known, and an output must declare it; 'tensoropt shapes' shows where it is lost"));
}

}  // namespace

void select_outputs(Model& model, const std::vector<std::string>& names) {
  Graph& graph = model.graph;
  const Values old_outputs = graph.outputs();
  const std::vector<ValueInfo> old_infos = graph.output_infos;
  const auto old_index = [&](const Value& value) {
    return static_cast<size_t>(std::ranges::find(old_outputs, &value) - old_outputs.begin());
  };
  clear_outputs(graph);
  for (const std::string& name : names) {
    Value& value = main_graph_value(model, "--outputs", name);
    if (value.is_output()) throw InputError(cat("--outputs: ", quote(name), " is given twice"));
    const ValueInfo stated = value.declared ? *value.declared : ValueInfo{name};
    graph.add_output(value, old_index(value) < old_infos.size() ? old_infos[old_index(value)] : stated);
  }
  prune(model);
  // Only now, since what the removed nodes proved of the dims no longer holds.
  infer_shapes(model);
  for (size_t i = 0; i < graph.outputs().size(); ++i) {
    Value& value = graph.output(i);
    if (old_index(value) == old_infos.size()) declare_output(graph.output_infos[i], value);
    if (!value.is_input) value.declared.reset();
  }
}

}  // namespace tensoropt
