// Don't compute on a broadcast: f(Expand(a, s), b) is Expand(f(a, b), s) for any elementwise f.
#include <algorithm>
#include <utility>

#include "ir/node_queries.h"
#include "passes/rewrite/rewriter.h"
#include "passes/simplify/matching.h"
#include "passes/simplify/passes.h"

namespace tensoropt {
namespace {

// Expanded to nothing, the original computes nothing and so cannot fail.
bool may_fail_on_some_element(const Node& node) {
  return ((node.op == Op::Div || node.op == Op::Mod) && !is_float(node.input(0).elem())) ||
         node.input(0).elem() == ElemType::kString;
}

// Whether the Expand that would follow sinks on, into an operator that broadcasts by itself.
bool is_absorbed(const Value& result, int steps_left = 4) {
  const Node* user = has_one_use(result) ? result.uses()[0].node : nullptr;
  if (user == nullptr || !has_trait(user->op, kElementwise) || user->op == Op::PRelu || user->is_kept) return false;
  const auto has_full_shape = [&](const Value* other) {
    return other != &result && same_shape(*other, result) && producer_if(*other, Op::Expand) == nullptr;
  };
  if (user->role(0) == Role::kBothWays && std::ranges::any_of(user->inputs(), has_full_shape)) return true;
  return steps_left > 1 && is_absorbed(user->output(), steps_left - 1);
}

Outcome sink_expand(Node& node, Rewriter& rewriter) {
  const ElemType elem = node.output().elem();
  if (node.op == Op::Identity || node.op == Op::PRelu || predates_broadcasting(node.op, node.version()) ||
      may_fail_on_some_element(node) || !is_number(elem) || elem == ElemType::kBfloat16) {
    return declined();
  }
  Values inputs = node.inputs();
  Values targets;
  bool others_are_scalars = true;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] == nullptr || !carries_data(node.role(i))) continue;
    const Node* widening = producer_if(*inputs[i], Op::Expand);
    if (widening == nullptr) widening = producer_if(*inputs[i], Op::ConstantOfShape);
    // An Expand that stays for its other users would be one node more.
    const bool dies =
        widening != nullptr && std::cmp_equal(inputs[i]->uses().size(), std::ranges::count(node.inputs(), inputs[i]));
    Value* narrow = widening != nullptr && (dies || rewriter.options().fast_math || is_absorbed(node.output()))
                        ? unexpanded(*widening, rewriter)
                        : nullptr;
    if (narrow == nullptr) {
      others_are_scalars &= inputs[i]->is_scalar();
      continue;
    }
    inputs[i] = narrow;
    if (std::ranges::count(targets, widening->inputs().back()) == 0) targets.push_back(widening->inputs().back());
  }
  if (targets.empty()) return declined();
  Value* result = &rewriter.insert_like(node, inputs).output();
  if (!others_are_scalars && (!result->has_shape() || same_shape(*result, node.output()))) return declined();
  if ((rewriter.legality().violated(*result->producer()) & Violation::kBroadcast) != 0 && !result->has_shape())
    return declined("the target wants this broadcast spelled out");
  for (Value* target : targets) result = &rewriter.emit(Op::Expand, {result, target});
  return rewriter.replace(node, *result);
}

}  // namespace

const Pass& sink_broadcasts_pass() {
  static const Pass kPass{"sink-broadcasts",
                          "Compute on the small tensor first, and Expand the result",
                          {{"sink-expand", {}, sink_expand, kElementwise}}};
  return kPass;
}

}  // namespace tensoropt
