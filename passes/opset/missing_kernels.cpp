#include "passes/opset/missing_kernels.h"

#include "ir/node_queries.h"
#include "ir/runtime/evaluator.h"
#include "support/text.h"

namespace tensoropt {

std::set<std::string> operators_without_kernel(Model& model) {
  std::set<std::string> tried;
  std::set<std::string> missing;
  for_each_node(model, [&](const Node& node) {
    if (node.op == Op::kUnknown || node.op == Op::Constant || !node.subgraphs.empty()) return;
    std::string signature = node.op_type;
    for (const Values* operands : {&node.inputs(), &node.outputs()}) {
      for (const Value* operand : *operands)
        signature += cat(' ', operand != nullptr ? operand->elem() : ElemType::kUndefined);
    }
    if (tried.insert(signature).second && lacks_kernel(node, model.opset_in(node.graph())))
      missing.insert(node.op_type);
  });
  return missing;
}

void warn_of_missing_kernels(Model& model, const std::set<std::string>& missing_before) {
  const int64_t opset = opset_of(model.opsets);
  if (opset > kRuntimeOpset)
    model.warn(cat("ONNX Runtime ", runtime_version(), " reads up to opset ", kRuntimeOpset,
                   "; check that yours reads ", opset));
  std::vector<std::string> lost;
  for (const std::string& op : operators_without_kernel(model)) {
    if (!missing_before.contains(op)) lost.push_back(cat(op, '-', find_schema("", op, opset)->since));
  }
  if (!lost.empty()) {
    model.warn(cat("ONNX Runtime ", runtime_version(), " has no kernel for ", join(lost, ", "),
                   " on this model's types, and cannot load it at opset ", opset,
                   "; choose another opset if it must run there"));
  }
}

}  // namespace tensoropt
