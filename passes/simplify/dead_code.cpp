// Removes what no output depends on.
#include <algorithm>
#include <unordered_set>

#include "passes/rewrite/rewriter.h"
#include "passes/simplify/passes.h"

namespace tensoropt {
namespace {

Outcome erase_dead_node(Node& node, Rewriter& rewriter) {
  if (std::ranges::any_of(node.outputs(), [](const Value* output) { return output != nullptr && output->is_used(); }))
    return declined();
  return is_removable(node) ? rewriter.erase(node) : declined("it may have an effect of its own");
}

bool is_dead_initializer(const Value& value) {
  return !value.is_used() && !value.is_overridable && (value.data || value.sparse_data);
}

void erase_dead_initializers(Graph& graph, Rewriter& rewriter) {
  if (std::ranges::none_of(graph.initializers(), [](const Value* value) { return is_dead_initializer(*value); }))
    return;
  static_cast<void>(rewriter.attempt("erase-dead-initializers", graph, [&] {
    graph.remove_inputs_if(is_dead_initializer);
    graph.remove_initializers_if(is_dead_initializer);
    return Outcome{true};
  }));
}

void erase_dead_functions(Model& model, Rewriter& rewriter) {
  if (model.functions.empty() || model.has_training_graphs) return;
  std::unordered_set<const Function*> called;
  const auto note_call = [&](const Node& node) { called.insert(node.callee); };
  for_each_node(model.graph, note_call);
  for (Function* function : callers_first(model)) {
    if (called.contains(function)) for_each_node(*function, note_call);
  }
  const auto is_dead = [&](const auto& function) { return !called.contains(function.get()); };
  if (std::ranges::none_of(model.functions, is_dead)) return;
  static_cast<void>(rewriter.attempt("erase-dead-functions", model.graph, [&] {
    rewriter.collect_garbage();
    std::erase_if(model.functions, is_dead);
    return Outcome{true};
  }));
}

void erase_all_dead(Model& model, Rewriter& rewriter) {
  erase_dead_functions(model, rewriter);
  for_each_graph(model, [&](Graph& graph) { erase_dead_initializers(graph, rewriter); });
}

}  // namespace

const Pass& dead_code_pass() {
  static const Pass kPass{"dead-code",
                          "Remove the nodes, weights and functions that no output needs",
                          {{"erase-dead-node", {}, erase_dead_node}},
                          Pass::Stage::kSimplify,
                          {erase_all_dead, {"erase-dead-initializers", "erase-dead-functions"}}};
  return kPass;
}

}  // namespace tensoropt
