// The same operator, on operands of another make.
#include "passes/lower/formulas.h"

namespace tensoropt {
namespace {

bool takes_arithmetic(const Value* x) {
  return x != nullptr && (is_float(x->elem()) || x->elem() == ElemType::kInt32 || x->elem() == ElemType::kInt64);
}

// No number is less than itself, not even NaN, and no backend knows that ahead of a run.
Spelled constant_as_computed(const Node& node, Builder& b) {
  const auto other = std::ranges::find_if(
      node.inputs(), [](const Value* x) { return takes_arithmetic(x) && x->constant() == nullptr; });
  if (other == node.inputs().end() || !node.subgraphs.empty()) return {};
  for (const Violation& violation : b.legality().violations(node)) {
    if (violation.kind != Violation::kRefused) continue;
    for (const auto& [operand, condition] : violation.clause->operands) {
      if (operand.is_output || condition.constant != true || !takes_arithmetic(node.optional_input(operand.index)))
        continue;
      Value& first = b.slice(b.reshape(**other, {-1}), {0}, {1}, {0});
      Value& zero = b.reduce(Op::ReduceSum, b.cast(b.less(first, first), ElemType::kFloat), {0}, false);
      Values inputs = node.inputs();
      Value& constant = node.input(operand.index);
      inputs[operand.index] = &b.sub(constant, b.cast(zero, constant.elem()));
      return b.insert_like(node, inputs).outputs();
    }
  }
  return {};
}

Spelled pad_with_stated_value(const Node& node, Builder& b) {
  if (node.optional_input(2) != nullptr || !is_number(node.input(0).elem())) return {};
  return b
      .insert_like(node, {&node.input(0), &node.input(1), &b.scalar(node.input(0).elem(), 0), node.optional_input(3)})
      .outputs();
}

}  // namespace

void add_operand_lowerings(Lowerings& table) {
  table.insert(
      table.end(),
      {
          {"pad-with-stated-value", {"Pad"}, pad_with_stated_value, kExact, "Itself, with its zero as an operand"},
          {"constant-as-computed",
           {},
           constant_as_computed,
           kExact,
           "Itself, with a zero that only a run shows taken from the constant",
           "A clause refuses a constant operand"},
      });
}

}  // namespace tensoropt
