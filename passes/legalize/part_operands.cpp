// A backend may fail on a node for where an operand comes from: it fuses the two nodes wrongly, cannot read a bool
// constant, or trips over one that is shared. A step that changes nothing then stands in between. Backends drop some
// such steps themselves, so there are several, from the cheapest to the hardest to see through.
#include <algorithm>

#include "passes/legalize/passes.h"
#include "passes/rewrite/rewriter.h"
#include "passes/types/edits.h"

namespace tensoropt {
namespace {

using Parting = Value* (*)(Builder&, Value& operand, const Node& user);

Value* copied(Builder& b, Value& x, const Node& /*user*/) {
  constexpr uint64_t kCheapToCopy = 1024;
  if (x.constant() == nullptr ||
      (x.data->byte_size() > kCheapToCopy && !b.spend(static_cast<int64_t>(x.data->byte_size()))))
    return nullptr;
  return &b.constant(x.data);
}

Value* through_identity(Builder& b, Value& x, const Node& /*user*/) { return &b.emit(Op::Identity, {&x}); }

bool takes_arithmetic(const Value& x) {
  return is_float(x.elem()) || x.elem() == ElemType::kInt32 || x.elem() == ElemType::kInt64;
}

Value* times_one(Builder& b, Value& x, const Node& /*user*/) {
  return takes_arithmetic(x) && b.opset() > kLastOpsetWithBroadcastFlag ? &b.mul(x, 1) : nullptr;
}

Value* negated_twice(Builder& b, Value& x, const Node& /*user*/) {
  if (x.elem() == ElemType::kBool) return &b.is_not(b.is_not(x));
  return takes_arithmetic(x) ? &b.neg(b.neg(x)) : nullptr;
}

Value* compared(Builder& b, Value& x, const Node& /*user*/) {
  return x.elem() == ElemType::kBool && x.constant() != nullptr ? &b.greater(in_type(b, x, ElemType::kFloat), 0.5)
                                                                : nullptr;
}

template <Parting kStep>
Spelled part_operands(const Node& node, Builder& b) {
  if (!node.subgraphs.empty()) return {};
  Values inputs = node.inputs();
  std::vector<const Clause*> escaped;
  const std::vector<Violation> before = b.legality().violations(node);
  for (const Violation& violation : before) {
    if (violation.kind != Violation::kRefused) continue;
    for (const auto& [operand, condition] : violation.clause->operands) {
      // Backends fold what is done to a constant alone, so that makes none computed, unless its type was the fault.
      const bool fits = kStep == copied
                            ? condition.shared == true
                            : (kStep == compared ? condition.constant == true
                                                 : !condition.producers.empty() ||
                                                       (condition.shared == true && condition.constant != true));
      if (operand.is_output || !fits || node.optional_input(operand.index) == nullptr) continue;
      if (inputs[operand.index] == node.inputs()[operand.index]) {
        Value* parted = kStep(b, node.input(operand.index), node);
        if (parted == nullptr) continue;
        // The step must stand as it is: lowered, it might come to nothing, or need parting in turn.
        for (const Value* step = parted; step != &node.input(operand.index) && step->constant() == nullptr;
             step = &step->producer()->input(0)) {
          if ((b.legality().violated(*step->producer()) & (Violation::kAbsent | Violation::kRefused)) != 0)
            throw Refusal("it would need " + step->producer()->op_type + ", which the target refuses");
        }
        inputs[operand.index] = parted;
      }
      escaped.push_back(violation.clause);
      break;
    }
  }
  if (escaped.empty()) return {};
  const Node& made = b.insert_like(node, inputs);
  // A step that only meets another clause could be parted in turn, for ever.
  const auto still_holds = [&](const Violation& each) {
    const bool is_new = each.clause != nullptr && std::ranges::count(before, each.clause, &Violation::clause) == 0;
    return is_new || std::ranges::count(escaped, each.clause) > 0 || each.kind == Violation::kNotConstant;
  };
  return std::ranges::any_of(b.legality().violations(made), still_holds) ? Spelled() : Spelled(made.outputs());
}

constexpr unsigned kRefused = Violation::kRefused;
const std::array kParts{
    Spelling{.name = "part-by-copy", .spell = part_operands<copied>, .cures = kRefused},
    Spelling{.name = "part-by-comparison", .spell = part_operands<compared>, .cures = kRefused},
    Spelling{.name = "part-by-identity", .spell = part_operands<through_identity>, .cures = kRefused},
    Spelling{.name = "part-by-product", .spell = part_operands<times_one>, .cures = kRefused},
    Spelling{.name = "part-by-negation", .spell = part_operands<negated_twice>, .cures = kRefused}};

Outcome part(Node& node, Rewriter& rewriter) {
  return (rewriter.legality().violated(node) & kRefused) != 0 ? rewriter.legalize(node, kParts) : declined();
}

}  // namespace

const Pass& part_operands_pass() {
  static const Pass kPass{"part-operands",
                          "Put an idle step before an operand whose source the target fails on",
                          {{"", {}, part}},
                          Pass::Stage::kLegalize,
                          {},
                          kParts};
  return kPass;
}

}  // namespace tensoropt
