// Widens the operands that the target will not broadcast by itself. Expand broadcasts both ways, so expanding an
// operand to the shapes of the others is right even where no shape is known.
#include <algorithm>

#include "passes/builders.h"
#include "passes/legalize/passes.h"

namespace tensoropt {
namespace {

Value& expand_to_shape_of(Rewriter& rewriter, Value& value, Value& other) {
  return rewriter.emit(Op::Expand, {&value, &rewriter.emit(Op::Shape, {&other})});
}

// A Reshape where that can be a constant one: more backends take it than an Unsqueeze of several axes.
Value* raise_rank(Rewriter& rewriter, Value& value, size_t rank) {
  Shape shape = value.shape();
  shape.insert(shape.begin(), rank - shape.size(), 1);
  return emit_reshape_to(rewriter, value, shape);
}

// The Expand target that takes `value` to `wanted`, with 1 where it is there already; nothing if that is no constant.
std::optional<Ints> constant_target(const Value& value, Shape wanted) {
  for (size_t axis = 0; axis < wanted.size(); ++axis) {
    wanted[axis] = resolve(wanted[axis]);
    if (!wanted[axis].is_constant() && proven_equal(wanted[axis], aligned_dim(value.shape(), axis, wanted.size())))
      wanted[axis] = 1;
  }
  return constant_values(wanted);
}

Value& dims_of(Rewriter& rewriter, Value& value, const Ints& axes) {
  return rewriter.emit(Op::Gather, {&rewriter.emit(Op::Shape, {&value}), &int_vector(rewriter, axes)});
}

Value& widen_batch(const Node& node, size_t index, Rewriter& rewriter) {
  Value& operand = node.input(index);
  Shape wanted = node.output().shape();
  std::ranges::copy(std::span(operand.shape()).last(2), wanted.end() - 2);
  if (const auto target = constant_target(operand, wanted))
    return rewriter.emit(Op::Expand, {&operand, &int_vector(rewriter, *target)});
  size_t other = 0;
  while (other == index || node.role(other) != Role::kBatch) ++other;
  Value& batch = dims_of(rewriter, node.input(other), axis_range(0, node.input(other).rank() - 2));
  return rewriter.emit(Op::Expand, {&operand, &emit_concat(rewriter, {&batch, &int_vector(rewriter, {1, 1})}, 0)});
}

Value& widen_gemm_addend(const Node& gemm, Rewriter& rewriter) {
  Values dims;
  for (const size_t side : {0U, 1U}) {
    const Dim dim = gemm.output().shape()[side];
    const bool flipped = gemm.int_attr(side == 0 ? "transA" : "transB", 0) != 0;
    dims.push_back(dim.is_constant() ? &int_vector(rewriter, {dim.value()})
                                     : &dims_of(rewriter, gemm.input(side), {flipped == (side == 0) ? 1 : 0}));
  }
  return rewriter.emit(Op::Expand, {&gemm.input(2), &emit_concat(rewriter, dims, 0)});
}

// `inputs` are the node's, with the earlier ones already widened.
Value& widen(const Node& node, size_t index, const Values& inputs, Rewriter& rewriter) {
  if (node.role(index) == Role::kBatch) return widen_batch(node, index, rewriter);
  Value* operand = inputs[index];
  const Value& result = node.output();
  const auto has_full_shape = [&](const Value* value) {
    return value != nullptr && value->has_shape() && result.has_shape() && proven_equal(value->shape(), result.shape());
  };
  if (operand->has_shape() && result.has_shape()) {
    if (const auto target = constant_target(*operand, result.shape()))
      return rewriter.emit(Op::Expand, {operand, &int_vector(rewriter, *target)});
  }
  if (const auto full = std::ranges::find_if(inputs, has_full_shape); full != inputs.end())
    return expand_to_shape_of(rewriter, *operand, **full);
  if (node.op == Op::Gemm) return widen_gemm_addend(node, rewriter);
  if (node.role(index) == Role::kOneWay) return expand_to_shape_of(rewriter, *operand, *inputs[0]);
  for (size_t other = 0; other < inputs.size(); ++other) {
    if (other == index || inputs[other]->is_scalar()) continue;
    operand = &expand_to_shape_of(rewriter, *operand, *inputs[other]);
    // One that was widened here has met all the others already.
    if (inputs[other] != node.inputs()[other] && inputs[other]->producer() != nullptr &&
        inputs[other]->producer()->op == Op::Expand)
      break;
  }
  return *operand;
}

// Gives a scale or zero point for each row or column the batch dims of its widened operand. Null if that cannot be
// done.
Value* follow_operand(Value& parameter, Value& operand, bool is_left, Rewriter& rewriter) {
  if (!parameter.has_shape() || !operand.has_shape()) return nullptr;
  Shape wanted = operand.shape();
  wanted[wanted.size() - (is_left ? 1 : 2)] = 1;
  Value* matrix = is_left && parameter.has_rank(1) ? &emit_unsqueeze(rewriter, parameter, {1}) : &parameter;
  if (matrix->rank() > wanted.size()) return nullptr;
  matrix = raise_rank(rewriter, *matrix, wanted.size());
  // A vector of unknown length may be one value for all.
  if (matrix == nullptr || !proven_equal(std::span(matrix->shape()).last(2), std::span(wanted).last(2))) return nullptr;
  if (proven_equal(matrix->shape(), wanted)) return matrix;
  Value& batch = dims_of(rewriter, operand, axis_range(0, wanted.size() - 2));
  return &rewriter.emit(Op::Expand, {matrix, &emit_concat(rewriter, {&batch, &int_vector(rewriter, {1, 1})}, 0)});
}

Outcome spell_out_broadcast(Node& node, Rewriter& rewriter) {
  if (rewriter.legality().allows_everything()) return declined();
  Values inputs = node.inputs();
  for (const Violation& violation : rewriter.legality().violations(node)) {
    if (violation.kind != Violation::kBroadcast) continue;
    const size_t index = violation.operand.index;
    Value& operand = node.input(index);
    const Value& result = node.output();
    Value* widened = nullptr;
    if (operand.has_shape() && result.has_shape() && operand.rank() < result.rank()) {
      const bool rank_is_enough = rewriter.legality().broadcast_form(node, index) == BroadcastForm::kSameRank;
      if (rank_is_enough) widened = raise_rank(rewriter, operand, result.rank());
    }
    inputs[index] = widened != nullptr ? widened : &widen(node, index, inputs, rewriter);
    for (const size_t tied : tied_parameters(node, index)) {
      inputs[tied] = follow_operand(node.input(tied), *inputs[index], index == 0, rewriter);
      if (inputs[tied] == nullptr) return declined("its scale or zero point cannot follow the operand");
    }
  }
  if (inputs == node.inputs()) return declined();
  Node& spelled = rewriter.insert_like(node, inputs);
  if ((rewriter.legality().violated(spelled) & Violation::kBroadcast) != 0)
    return declined("the operands' shapes cannot be proven equal");
  return rewriter.replace(node, spelled.outputs());
}

}  // namespace

const Pass& spell_broadcasts_pass() {
  static const Pass kPass{"spell-broadcasts",
                          "Give operands one rank, or one shape, where the target wants that",
                          {{"spell-out-broadcast", {}, spell_out_broadcast}},
                          Pass::Stage::kLegalize};
  return kPass;
}

}  // namespace tensoropt
