// An elementwise operator works in any layout, so the Reshapes and Transposes on its two sides can meet.
#include <algorithm>

#include "ir/node_queries.h"
#include "passes/rewrite/rewriter.h"
#include "passes/simplify/matching.h"
#include "passes/simplify/passes.h"

namespace tensoropt {
namespace {

bool works_in_any_layout(const Node& node) {
  return has_trait(node.op, kElementwise) && !has_trait(node.op, kQuantization) &&
         !is_among(node.op, {Op::PRelu, Op::Identity}) && node.outputs().size() == 1 && node.output().has_shape() &&
         !predates_broadcasting(node.op, node.version());
}

// Whether the operand broadcasts to `after` as it did to `before`: it spans only last axes that the two share.
bool spans_shared_axes(const Value& operand, const Shape& before, const Shape& after) {
  return operand.has_shape() && operand.rank() <= std::min(before.size(), after.size()) &&
         proven_equal(std::span(before).last(operand.rank()), std::span(after).last(operand.rank()));
}

// The elements of `value`, which has the shape `before` or broadcasts to it, for a result of the shape `after`.
// Null if that would take a new reshape.
Value* in_shape(Value& value, const Shape& before, const Shape& after, Rewriter& rewriter, int depth) {
  constexpr int kDeepest = 6;
  if (!value.has_shape()) return nullptr;
  if (!proven_equal(value.shape(), before)) return spans_shared_axes(value, before, after) ? &value : nullptr;
  if (const Node* reshape = producer_if(value, kReshaping))
    return reshape->input(0).has_shape() && proven_equal(reshape->input(0).shape(), after) ? &reshape->input(0)
                                                                                           : nullptr;
  const Node* node = private_producer(value);
  if (node == nullptr || depth == kDeepest || !works_in_any_layout(*node)) return nullptr;
  Values inputs = node->inputs();
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] == nullptr || !carries_data(node->role(i))) continue;
    inputs[i] = in_shape(*inputs[i], before, after, rewriter, depth + 1);
    if (inputs[i] == nullptr) return nullptr;
  }
  Value& result = rewriter.insert_like(*node, inputs).output();
  return result.has_shape() && proven_equal(result.shape(), after) ? &result : nullptr;
}

// Reshape(Relu(Reshape(x))) -> Relu(x), when the two undo each other.
Outcome cancel_reshapes(Node& reshape, Rewriter& rewriter) {
  Value& inner = reshape.input(0);
  if (producer_if(inner, kElementwise) == nullptr || !works_in_any_layout(*inner.producer()) || !inner.has_shape() ||
      !reshape.output().has_shape())
    return declined();
  Value* result = in_shape(inner, inner.shape(), reshape.output().shape(), rewriter, 0);
  return result != nullptr ? rewriter.replace(reshape, *result) : declined();
}

bool is_one_number(const Value& value, size_t most_rank) {
  return value.has_shape() && value.rank() <= most_rank && element_count(value.shape()).is(1);
}

// Reshape(Relu(Reshape(x))) -> Reshape(Relu(x)), and the same for Transposes. The two then merge.
Outcome join_through_elementwise(Node& second, Rewriter& rewriter) {
  const Node* node = private_producer(second.input(0));
  if (node == nullptr || !works_in_any_layout(*node) || !second.output().has_shape()) return declined();
  const Node* first = nullptr;
  Values inputs = node->inputs();
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] == nullptr || !carries_data(node->role(i)) || is_one_number(*inputs[i], 0)) continue;
    if (first != nullptr) return declined();
    first = private_producer(*inputs[i]);
    if (first == nullptr ||
        (second.op == Op::Transpose ? first->op != Op::Transpose : !has_trait(first->op, kReshaping)))
      return declined();
    inputs[i] = &first->input(0);
  }
  if (first == nullptr || !first->input(0).has_shape()) return declined();
  Value& moved = rewriter.insert_like(*node, inputs).output();
  Value* result = second.op == Op::Transpose
                      ? &rewriter.insert_like(second, rewriter.insert_like(*first, {&moved}).outputs()).output()
                      : rewriter.reshape_to(moved, second.output().shape());
  return result != nullptr ? rewriter.replace(second, *result) : declined();
}

// Add(Transpose(a), Transpose(b)) -> Transpose(Add(a, b))
Outcome share_transpose(Node& node, Rewriter& rewriter) {
  const auto is_transposed = [](const Value* input) {
    return input != nullptr && producer_if(*input, Op::Transpose) != nullptr;
  };
  if (std::ranges::count_if(node.inputs(), is_transposed) < 2 || !works_in_any_layout(node)) return declined();
  const size_t rank = node.output().rank();
  std::vector<const Node*> transposes;
  Values inputs = node.inputs();
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] == nullptr || !carries_data(node.role(i)) || is_one_number(*inputs[i], rank)) continue;
    const Node* transpose = inputs[i]->has_rank(rank) ? private_producer(*inputs[i], Op::Transpose) : nullptr;
    if (transpose == nullptr ||
        (!transposes.empty() && permutation(*transpose, rank) != permutation(*transposes[0], rank)))
      return declined();
    transposes.push_back(transpose);
    inputs[i] = &transpose->input(0);
  }
  // Were all of them stretched, the one Transpose would move more than they did.
  const auto is_whole = [&](const Node* transpose) { return same_shape(transpose->output(), node.output()); };
  if (transposes.size() < 2 || std::ranges::none_of(transposes, is_whole)) return declined();
  return rewriter.replace(node,
                          rewriter.insert_like(*transposes[0], rewriter.insert_like(node, inputs).outputs()).output());
}

}  // namespace

const Pass& layouts_pass() {
  static const Pass kPass{"layouts",
                          "Move Reshapes and Transposes through elementwise operators, so that they cancel or merge",
                          {{"cancel-reshapes-through-elementwise", {}, cancel_reshapes, kReshaping},
                           {"join-layouts-through-elementwise", {Op::Transpose}, join_through_elementwise, kReshaping},
                           {"share-transpose", {}, share_transpose, kElementwise}}};
  return kPass;
}

}  // namespace tensoropt
