// A Constant node and an initializer that is no input mean the same, and backends prefer the initializer.
#include "passes/rewrite/rewriter.h"
#include "passes/simplify/passes.h"

namespace tensoropt {
namespace {

void lift_all_constants(Model& model, Rewriter& rewriter) {
  std::vector<Node*> constants;
  // A function cannot have initializers.
  for_each_node(model.graph, [&](Node& node) {
    if (node.op == Op::Constant && node.output().data && !node.output().is_output()) constants.push_back(&node);
  });
  for (Node* node : constants) {
    static_cast<void>(rewriter.attempt(
        "lift-constant", *node, [&] { return rewriter.replace(*node, rewriter.constant(node->output().data)); }));
  }
}

}  // namespace

const Pass& lift_constants_pass() {
  static const Pass kPass{"lift-constants",
                          "Turn Constant nodes into initializers",
                          {},
                          Pass::Stage::kSimplify,
                          {lift_all_constants, {"lift-constant"}}};
  return kPass;
}

}  // namespace tensoropt
