#include "passes/prepare_for_audit.h"

#include "ir/graph.h"
#include "passes/pipeline.h"

namespace tensoropt {

void prepare_for_audit(Model& model, const Options& options) {
  analyze(model, options);
  if (model.functions.empty() || Legality(effective_profile(options)).allows_everything()) return;
  Options inlining;
  inlining.assumptions = options.assumptions;
  inlining.passes = {"none"};
  inlining.inline_functions = true;
  optimize(model, inlining);
  bool has_calls = false;
  for_each_node(model.graph, [&](const Node& node) { has_calls |= node.callee != nullptr; });
  if (!has_calls) model.functions.clear();
  analyze(model, inlining);
}

}  // namespace tensoropt
