// Nodes that give back their input. Each needs proof that the shape stays too: [] is not [1].
#include <algorithm>
#include <cmath>

#include "ir/node_queries.h"
#include "passes/rewrite/rewriter.h"
#include "passes/simplify/matching.h"
#include "passes/simplify/passes.h"

namespace tensoropt {
namespace {

Outcome drop_identity(Node& node, Rewriter& rewriter) { return rewriter.replace(node, node.input(0)); }

Outcome drop_inference_dropout(Node& dropout, Rewriter& rewriter) {
  const Value* training = dropout.optional_input(2);
  const bool is_off = dropout.version() < 7 ? dropout.int_attr("is_test", 0) != 0
                                            : training == nullptr || single_value(*training) == 0.0;
  if (!is_off) return declined("it may be in training mode");
  return rewriter.replace(dropout, dropout.input(0));
}

Outcome drop_same_type_cast(Node& cast, Rewriter& rewriter) {
  const ElemType from = cast.input(0).elem();
  // A saturating Cast to a float8 type turns its own infinities into the largest number.
  if (from != cast.output().elem() || (!is_number(from) && from != ElemType::kString)) return declined();
  return rewriter.replace(cast, cast.input(0));
}

Outcome drop_single_operand(Node& node, Rewriter& rewriter) {
  return node.inputs().size() == 1 ? rewriter.replace(node, node.input(0)) : declined();
}

Outcome drop_single_split(Node& split, Rewriter& rewriter) {
  return split.outputs().size() == 1 ? rewriter.replace(split, split.input(0)) : declined();
}

Outcome drop_identity_transpose(Node& transpose, Rewriter& rewriter) {
  Value& x = transpose.input(0);
  const auto order = x.has_shape() ? permutation(transpose, x.rank()) : std::nullopt;
  return order && std::ranges::is_sorted(*order) ? rewriter.replace(transpose, x) : declined();
}

Outcome drop_whole_slice(Node& slice, Rewriter& rewriter) {
  Value& x = slice.input(0);
  if (!same_shape(x, slice.output())) return declined();
  const auto axes = slice_axes(slice, x.rank());
  const auto keeps_order = [&](const SliceAxis& axis) {
    return proven_at_least(axis.step, 1) || proven_at_least(1, x.shape()[axis.axis]);
  };
  if (!axes || !std::ranges::all_of(*axes, keeps_order)) return declined("it may reverse an axis");
  return rewriter.replace(slice, x);
}

Outcome drop_empty_pad(Node& pad, Rewriter& rewriter) {
  Value& x = pad.input(0);
  const auto amounts = x.has_shape() ? pad_amounts(pad, x.rank()) : std::nullopt;
  if (!amounts || !std::ranges::all_of(*amounts, [](Dim amount) { return proven_equal(amount, 0); })) return declined();
  return rewriter.replace(pad, x);
}

// Reducing one element gives that element, for the reductions that do nothing else to it.
Outcome drop_trivial_reduction(Node& reduce, Rewriter& rewriter) {
  Value& x = reduce.input(0);
  const auto mask = x.has_shape() ? reduced_axes(reduce, x.rank()) : std::nullopt;
  if (!mask || !reduce.output().has_shape()) return declined();
  const Ints axes = listed_axes(*mask);
  if (!std::ranges::all_of(axes, [&](int64_t axis) { return proven_equal(x.shape()[static_cast<size_t>(axis)], 1); }))
    return declined();
  return rewriter.replace(reduce, reduce.output().rank() == x.rank() ? x : rewriter.squeeze(x, axes));
}

Outcome drop_identity_gather(Node& gather, Rewriter& rewriter) {
  Value& x = gather.input(0);
  const Value& indices = gather.input(1);
  if (!x.has_shape() || !gather.output().has_shape()) return declined();
  const Dim size = x.shape()[*normalize_axis(gather.int_attr("axis"), x.rank())];
  // With one element to choose from, any index that runs picks it.
  if (!proven_equal(element_count(indices.shape()), size) || (!size.is(1) && !counts_up_from_zero(indices)))
    return declined();
  Value* result = rewriter.reshape_to(x, gather.output().shape());
  return result != nullptr ? rewriter.replace(gather, *result) : declined();
}

// Whether `value`, as operand `index`, leaves the other operand's bits alone.
bool is_neutral(const Node& node, size_t index, double value, bool fast_math) {
  const bool any_zero_will_do = fast_math || !is_float(node.input(index).elem());
  switch (node.op) {
    // -0.0 + 0.0 is 0.0, so only -0.0 is neutral for a sum.
    case Op::Add: return value == 0 && (any_zero_will_do || std::signbit(value));
    case Op::Sub: return index == 1 && value == 0 && (any_zero_will_do || !std::signbit(value));
    case Op::Mul:
    case Op::And: return value == 1;
    case Op::Div: return index == 1 && value == 1;
    // Integer powers go through double in some runtimes, and round.
    case Op::Pow: return index == 1 && value == 1 && is_float(node.input(0).elem());
    default: return value == 0;
  }
}

Outcome drop_neutral_operand(Node& node, Rewriter& rewriter) {
  if (node.role(0) != Role::kBothWays) return declined();
  for (const size_t index : {1U, 0U}) {
    const auto value = uniform_value(node.input(index));
    if (!value || !is_neutral(node, index, *value, rewriter.options().fast_math)) continue;
    Value& x = node.input(1 - index);
    if (node.input(index).is_scalar() || same_shape(x, node.output())) return rewriter.replace(node, x);
    // A fill that is only there for its shape is a broadcast.
    const Node* fill = private_producer(node.input(index), Op::ConstantOfShape);
    if (fill != nullptr) return rewriter.replace(node, rewriter.emit(Op::Expand, {&x, &fill->input(0)}));
    return declined("the neutral operand widens the result");
  }
  return declined();
}

Outcome drop_decided_where(Node& where, Rewriter& rewriter) {
  const auto condition = uniform_value(where.input(0));
  if (!condition && &where.input(1) != &where.input(2)) return declined();
  Value& chosen = where.input(condition == 0.0 ? 2 : 1);
  if (!same_shape(chosen, where.output())) return declined("the other operands widen the result");
  return rewriter.replace(where, chosen);
}

Outcome drop_double_negation(Node& node, Rewriter& rewriter) {
  const Node* inner = producer_if(node.input(0), node.op);
  return inner != nullptr ? rewriter.replace(node, inner->input(0)) : declined();
}

Outcome drop_repeated_rounding(Node& node, Rewriter& rewriter) {
  return producer_if(node.input(0), node.op) != nullptr ? rewriter.replace(node, node.input(0)) : declined();
}

Outcome drop_empty_concat_inputs(Node& concat, Rewriter& rewriter) {
  if (!concat.output().has_shape()) return declined();
  const size_t axis = *normalize_axis(concat.int_attr("axis"), concat.output().rank());
  Values kept = concat.inputs();
  std::erase_if(
      kept, [&](const Value* input) { return input->has_rank(concat.output().rank()) && input->shape()[axis].is(0); });
  if (kept.empty() || kept.size() == concat.inputs().size()) return declined();
  return kept.size() == 1 ? rewriter.replace(concat, *kept[0]) : rewriter.replace_inputs(concat, kept);
}

}  // namespace

const Pass& no_ops_pass() {
  static const Pass kPass{
      "no-ops",
      "Remove Identity, Dropout, and any Cast, Slice, Pad, reduction or arithmetic that changes nothing",
      {{"drop-identity", {Op::Identity}, drop_identity},
       {"drop-inference-dropout", {Op::Dropout}, drop_inference_dropout},
       {"drop-same-type-cast", {Op::Cast, Op::CastLike}, drop_same_type_cast},
       {"drop-single-operand", {Op::Concat, Op::Sum, Op::Mean, Op::Max, Op::Min}, drop_single_operand},
       {"drop-single-split", {Op::Split}, drop_single_split},
       {"drop-identity-transpose", {Op::Transpose}, drop_identity_transpose},
       {"drop-whole-slice", {Op::Slice}, drop_whole_slice},
       {"drop-empty-pad", {Op::Pad}, drop_empty_pad},
       {"drop-trivial-reduction",
        {Op::ReduceSum, Op::ReduceMean, Op::ReduceMax, Op::ReduceMin, Op::ReduceProd},
        drop_trivial_reduction},
       {"drop-identity-gather", {Op::Gather}, drop_identity_gather},
       {"drop-neutral-operand",
        {Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Pow, Op::And, Op::Or, Op::Xor},
        drop_neutral_operand},
       {"drop-decided-where", {Op::Where}, drop_decided_where},
       {"drop-double-negation", {Op::Not, Op::Neg, Op::BitwiseNot}, drop_double_negation},
       {"drop-repeated-rounding", {Op::Relu, Op::Abs, Op::Floor, Op::Ceil, Op::Round}, drop_repeated_rounding},
       {"drop-empty-concat-inputs", {Op::Concat}, drop_empty_concat_inputs}}};
  return kPass;
}

}  // namespace tensoropt
