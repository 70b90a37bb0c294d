#include "passes/interface/outputs.h"

#include <unordered_map>

#include "ir/shapes/inference.h"
#include "passes/interface/patterns.h"
#include "passes/interface/prune.h"
#include "support/errors.h"
#include "support/text.h"

namespace tensoropt {
namespace {

// Each declaration stays with its value: after a custom operator it is all that is known.
void clear_outputs(Graph& graph) {
  for (size_t i = 0; i < graph.outputs().size(); ++i) {
    if (!graph.output(i).is_input) graph.output(i).declared = std::make_shared<ValueInfo>(graph.output_infos[i]);
  }
  graph.sink().set_inputs({});
  graph.output_infos.clear();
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
  std::unordered_map<const Value*, ValueInfo> old_infos;
  for (size_t i = 0; i < graph.outputs().size(); ++i) old_infos.emplace(&graph.output(i), graph.output_infos[i]);
  const std::vector<ChosenValue> chosen = choose_values(model, "--outputs", names);
  clear_outputs(graph);
  for (const auto& [value, is_by_pattern] : chosen) {
    const ValueInfo stated = value->declared ? *value->declared : ValueInfo{value->name};
    graph.add_output(*value, old_infos.contains(value) ? old_infos.at(value) : stated);
  }
  prune_to_outputs(model);
  // Only now, since what the removed nodes proved of the dims no longer holds.
  infer_shapes(model);
  for (size_t i = 0; i < graph.outputs().size(); ++i) {
    Value& value = graph.output(i);
    if (!old_infos.contains(&value)) declare_output(graph.output_infos[i], value);
    if (!value.is_input) value.declared.reset();
  }
}

}  // namespace tensoropt
