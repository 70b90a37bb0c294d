// The last resort: the function by which ONNX's standard defines an operator.
#include "ir/clone.h"
#include "ir/onnx/schema_inference.h"
#include "ir/shapes/inference.h"
#include "passes/lower/formulas.h"
#include "passes/lower/table.h"

namespace tensoropt {
namespace {

// The standard counts a Range's elements in float, and so may lose the last.
void count_in_double(Function& range) {
  for (Node& node : range.body.nodes()) {
    if (node.op == Op::Cast && node.int_attr("to") == static_cast<int64_t>(ElemType::kFloat))
      node.set_attribute(Attribute::of_int("to", static_cast<int64_t>(ElemType::kDouble)));
  }
}

// Those with lowerings of their own have them because the definition overflows, cancels or is wrong at an edge.
bool has_a_better_spelling(const Node& node) {
  return node.op != Op::Range && node.op != Op::HammingWindow &&
         std::ranges::any_of(lowerings(),
                             [&](const Spelling& row) { return std::ranges::count(row.ops, node.op_type) > 0; });
}

Spelled standard_definition(const Node& node, Builder& b) {
  // The definition of Bernoulli compares the wrong way round, and no other random operator has one.
  if (node.op == Op::kUnknown || has_trait(node.op, kRandom) || !node.subgraphs.empty() ||
      has_a_better_spelling(node) || (node.op == Op::HammingWindow && node.version() >= 29))
    return {};
  std::unique_ptr<Model> expansion = standard_expansion(node, node.version());
  // Some definitions are written in operators that are newer than the one defined.
  if (!expansion) expansion = standard_expansion(node, b.opset());
  if (!expansion) return {};
  Function& function = *expansion->functions.at(0);
  if (node.op == Op::Range) count_in_double(function);
  Graph scratch;
  Node& call = scratch.insert_node();
  call.attributes = node.attributes;
  call.callee = &function;
  Cloner cloner(call, function.opsets);
  for (size_t i = 0; i < function.body.inputs().size(); ++i)
    cloner.map(*function.body.inputs()[i], node.optional_input(i));
  const std::vector<Node*> copies = cloner.clone_body(function.body, b.next().graph(), &b.next());
  // All are in the draft before one can be refused.
  b.draft().nodes.insert(b.draft().nodes.end(), copies.begin(), copies.end());
  for (Node* copy : copies) {
    for (Value* output : copy->outputs()) {
      if (output != nullptr) output->name.clear();
    }
    if (copy->schema == nullptr) throw Refusal(cat("its definition has a ", copy->op_type, " that fits no schema"));
    infer_node(b.model(), *copy);
  }
  Spelled results;
  for (size_t i = 0; i < node.outputs().size(); ++i)
    results.push_back(node.outputs()[i] != nullptr ? cloner.mapped(function.body.outputs().at(i)) : nullptr);
  return results;
}

}  // namespace

void add_standard_lowerings(Lowerings& table) {
  table.insert(table.end(), {
                                {"standard-definition",
                                 {},
                                 standard_definition,
                                 kRounds,
                                 "The operator's function in ONNX's standard",
                                 "The operator has one, and no row above"},
                            });
}

}  // namespace tensoropt
