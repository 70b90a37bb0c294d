#include "passes/simplify/inline_functions.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "ir/clone.h"
#include "ir/limits.h"
#include "ir/node_queries.h"
#include "ir/shapes/inference.h"
#include "passes/rewrite/rewriter.h"
#include "support/errors.h"
#include "support/text.h"

namespace tensoropt {
namespace {

// Legality is decided by ranks and attributes, so a body must have them in view. And repairs need integer constants,
// which a body can have from opset 9, and operators of the model's own opset.
bool hides_what_legality_needs(Function& function, int64_t model_opset) {
  if (const int64_t opset = opset_of(function.opsets);
      opset > 0 && (opset < 9 || (model_opset > 0 && opset != model_opset)))
    return true;
  bool hides = std::ranges::any_of(function.body.inputs(),
                                   [](const Value* input) { return !input->uses().empty() && !input->has_shape(); });
  for_each_node(function.body, [&](const Node& node) { hides |= has_references(node); });
  return hides;
}

// Whether the body's operators mean the same under the caller's imports, which gain any that they lack.
bool merge_imports(Function& function, Opsets& imports) {
  bool compatible = true;
  for_each_node(function, [&](const Node& node) {
    const int64_t inner = opset_of(function.opsets, node.domain);
    const int64_t outer = opset_of(imports, node.domain);
    if (outer == 0 && inner != 0) set_opset(imports, node.domain, inner);
    if (outer == 0 || inner == outer || node.callee != nullptr) return;
    const Schema* schema = find_schema(node.domain, node.op_type, inner);
    compatible &= inner == 0 || (schema != nullptr && schema == find_schema(node.domain, node.op_type, outer));
  });
  return compatible;
}

Outcome inline_call(Node& call, Rewriter& rewriter) {
  Function& function = *call.callee;
  Function* caller = call.graph().root().function;
  Opsets& imports = caller != nullptr ? caller->opsets : rewriter.model().opsets;
  if (!merge_imports(function, imports) || call.outputs().size() > function.body.outputs().size() ||
      std::ranges::any_of(call.outputs(), [](const Value* output) { return output != nullptr && output->is_pinned; })) {
    rewriter.model().warn(
        cat("function ", quote(function.name), " does not fit where it is called, and is not inlined"));
    return declined();
  }
  Cloner cloner(call, imports);
  for (size_t i = 0; i < function.body.inputs().size(); ++i)
    cloner.map(*function.body.inputs()[i], call.optional_input(i));
  const std::vector<Node*> copies = cloner.clone_body(function.body, call.graph(), &call);
  const std::string prefix = (call.name.empty() ? function.name : call.name) + '/';
  for (Node* copy : copies) {
    if (!copy->name.empty()) copy->name.insert(0, prefix);
    for (Value* output : copy->outputs()) {
      if (output == nullptr) continue;
      output->name.insert(0, prefix);
      // What a function states of its values need not be true of this call.
      output->declared.reset();
    }
  }
  rewriter.adopt(copies);
  Values results;
  for (size_t i = 0; i < call.outputs().size(); ++i) results.push_back(cloner.mapped(function.body.outputs()[i]));
  return rewriter.replace(call, results);
}

void check_inlined_size(Model& model) {
  std::unordered_map<const Function*, size_t> sizes;
  const auto size_of = [&](Graph& graph) {
    size_t size = 0;
    for_each_node(graph, [&](const Node& node) { size = std::min(size + 1 + sizes[node.callee], limits::kNodes + 1); });
    return size;
  };
  const std::vector<Function*> order = callers_first(model);
  for (auto function = order.rbegin(); function != order.rend(); ++function)
    sizes[*function] = size_of((*function)->body);
  if (size_of(model.graph) > limits::kNodes)
    throw InputError(cat("inlining would give more than ", limits::kNodes, " nodes; keep the functions"));
}

// One level of calls, from the main graph down; the driver comes back for the next.
void inline_all_calls(Model& model, Rewriter& rewriter) {
  std::unordered_set<const Function*> wanted;
  for (const auto& function : model.functions) {
    // A target that is after fusions wants them across calls too.
    const Profile& profile = rewriter.legality().profile();
    if (rewriter.options().inline_functions || rewriter.options().float16 || !profile.functions ||
        profile.fusing_opset || hides_what_legality_needs(*function, opset_of(model.opsets)))
      wanted.insert(function.get());
  }
  std::vector<Node*> calls;
  const auto collect = [&](Node& node) {
    if (wanted.contains(node.callee) &&
        std::ranges::any_of(node.outputs(), [](const Value* output) { return output != nullptr && output->is_used(); }))
      calls.push_back(&node);
  };
  for (Graph* root : model.roots()) {
    if (!wanted.contains(root->function)) for_each_node(*root, collect);
  }
  if (!calls.empty()) check_inlined_size(model);
  for (Node* call : calls) {
    if (!call->is_erased())
      static_cast<void>(rewriter.attempt("inline-call", *call, [&] { return inline_call(*call, rewriter); }));
  }
}

}  // namespace

const Pass& inline_functions_pass() {
  static const Pass kPass{"inline-functions",
                          "Replace each call of a local function by its body",
                          {},
                          Pass::Stage::kSimplify,
                          {inline_all_calls, {"inline-call"}}};
  return kPass;
}

}  // namespace tensoropt
